"""Models as plain data that predicts, prints, simplifies and saves."""
