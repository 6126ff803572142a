"""The Boolean engine, gene expression programming, and the learners on it."""
