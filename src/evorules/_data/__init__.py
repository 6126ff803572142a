"""Files and data frames in, tables out."""
