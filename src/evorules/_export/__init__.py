"""A model as text in another language."""
