"""Ways of measuring a learner. Each result is in the file that makes it, with its text and page."""
