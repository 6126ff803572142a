"""The algorithms: tables in, models out."""
