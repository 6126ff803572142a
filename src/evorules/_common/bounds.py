"""The range of a model's arithmetic.

Any product or quotient of two numbers in this range is a normal float64, so no language that a
model is exported to overflows or underflows. PostgreSQL raises an error on either.
"""

LARGEST = 1e100
SMALLEST = 1e-100
