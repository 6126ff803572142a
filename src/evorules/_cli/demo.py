"""`evorules demo`: watch a rule follow a generated stream."""

from textwrap import indent

from evorules._cli.console import announce_compiling
from evorules._cli.options import Seed

_ROWS_PER_PATTERN = 6000


def demo(seed: Seed = 0) -> None:
    """Watch a rule follow a made-up stream of payments whose fraud changes twice."""
    import numpy as np

    from evorules._cli.streaming.display import change_text, scores_text
    from evorules._experiments.streams.payments import PATTERNS, WRONG_LABELS, payments
    from evorules._experiments.streams.run import RunState, StreamRun
    from evorules._learners.methods import STREAM_METHODS

    announce_compiling()
    print(
        f"Made-up card payments, {WRONG_LABELS:.0%} of them wrongly labelled. The pattern of fraud "
        f"changes every {_ROWS_PER_PATTERN:,} rows.\nThe learner predicts each row, then sees its "
        "label. It is never told of a change.",
        flush=True,
    )
    settings = STREAM_METHODS["adaptive"]
    run = StreamRun(settings, settings.start(seed), RunState())
    run.on_look = lambda change: print(f"  {change_text(change)}") if change else None
    generator = np.random.default_rng(seed)
    for pattern in PATTERNS:
        print(f"\nFrom row {run.state.rows + 1:,}, fraud is really: {pattern.text}", flush=True)
        run.feed(*payments(pattern, _ROWS_PER_PATTERN, generator))
        print(f"  Row {run.state.rows:,}: the learned rule is")
        print(indent(str(run.learner.model()), "    "))
    print(f"\n{scores_text(run.finish(), {})}")
    print("\nOn your own data: evorules stream FILE.csv")
