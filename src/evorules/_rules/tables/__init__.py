"""The search for a scorecard of a whole table."""
