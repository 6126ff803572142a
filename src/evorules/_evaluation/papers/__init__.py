"""The two papers' experiments, run again and set beside what they printed."""
