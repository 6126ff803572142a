"""Test-then-train: each row is predicted, and scored and learned when its label comes.

`run` holds the loop. `schedules` decide when a label comes and `waiting` keeps its row until then.
`scores`, `changes` and `timeline` record what happened. All of them but the loop are dataclasses
that a checkpoint saves field by field, so renaming a field changes the checkpoint format.
"""
