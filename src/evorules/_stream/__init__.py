"""Test-then-train: each row is predicted, and scored and learned when its label comes.

`runner` reads any rows for the `loop`. `waiting` keeps a row until its label comes, which
`matching` finds by id and on the `clock`. `keys` has a learner for each key, and `frozen` the
models that stand still. `scores`, `positive`, `changes` and `timeline` record what happened, and
`result` sums it up.

`job` drives a runner from a file or a pipe, and writes `outputs` and `events` to `logs`.

A `checkpoint` saves the `state` field by field, so renaming a field needs a `migration`.
"""
