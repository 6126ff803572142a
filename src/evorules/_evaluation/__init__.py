"""Ways of measuring a learner."""
