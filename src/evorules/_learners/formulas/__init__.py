"""The steps of the formula learner, around the arithmetic engine."""
