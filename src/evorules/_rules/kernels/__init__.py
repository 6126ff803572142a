"""The Boolean engine: gene expression programming on rows packed 64 to a word."""
