"""The arithmetic engine, tree GP, and the learners on it."""
