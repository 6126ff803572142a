"""The compiled parts of the loop, which cost too much a record in Python."""
