"""The parts of `evorules stream`: its loop, the files that it keeps, and what it shows."""
