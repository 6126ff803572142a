"""What the learners on the arithmetic engine share."""
