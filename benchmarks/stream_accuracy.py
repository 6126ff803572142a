"""The default stream learner's accuracy and size, against adaptive forests.

`python -m benchmarks.stream_accuracy [real] [generated] [several_classes] [rare_class] [delays]`
"""

import numpy as np

from benchmarks import moa
from benchmarks.generated import GENERATORS, SEVERAL_CLASSES
from benchmarks.harness import print_note, print_table, print_target, run_parts, with_means
from benchmarks.stream_learners import (
    MOST_MOA_SECONDS,
    SEEDS,
    Score,
    moa_score,
    our_score,
    river_forest,
    river_score,
    river_tree,
    river_undersampled_forest,
)
from benchmarks.streams import LONG, REAL, load

DELAYS = (100, 1000)

_OURS = ["evorules", "comparisons"]
_RIVER_FOREST = ["river's forest", "nodes"]


def _cells(*scores: Score) -> list[float]:
    return [cell for score in scores for cell in (score.accuracy, score.size)]


def real() -> None:
    def compare(name: str) -> list:
        stream = load(name)
        ours = our_score(stream)
        forests = river_score(river_forest, stream), moa_score(moa.FOREST, stream)
        better = float(np.nanmax([forest.accuracy for forest in forests]))
        return [name, *_cells(ours, *forests), better, ours.accuracy - better]

    rows = with_means([compare(name) for name in REAL])
    header = ["stream", *_OURS, *_RIVER_FOREST, "MOA's forest", "nodes", "better forest", "lead"]
    print_table("Test-then-train accuracy in %", header, rows)
    print_note(
        f"""evorules is the mean of {len(SEEDS)} seeds, with its comparisons averaged over the rows.
        The forests have their default settings (10 trees in river, 100 in MOA) and one seed; their
        nodes are those of the last model. A row without a prediction counts as wrong. A dash
        means that MOA did not finish in {MOST_MOA_SECONDS} s."""
    )
    accuracy = {row[0]: row[1] for row in rows}
    print_target("mean accuracy", accuracy["mean"], low=83.5)
    print_target("accuracy on electricity", accuracy["electricity"], low=91.0)
    print_target("accuracy on sea", accuracy["sea"], low=89.5)
    worst, *_, lead = min(rows[:-1], key=lambda row: row[-1])
    print_target(f"the least lead over the better forest, on {worst},", lead, low=-3)
    print_target("mean comparisons", rows[-1][2], high=25)


def generated() -> None:
    def compare(name: str) -> list:
        stream = load(name)
        return [name, *_cells(our_score(stream), river_score(river_forest, stream))]

    rows = with_means([compare(name) for name in GENERATORS])
    header = ["stream", *_OURS, *_RIVER_FOREST]
    print_table("Drifting generators without noise, accuracy in %", header, rows)
    print()
    _, ours, _, forest, _ = rows[-1]
    print_target("the mean lead over river's forest", ours - forest, low=-1.5)
    print_target("the most comparisons on a stream", max(row[2] for row in rows), high=60)


def several_classes() -> None:
    def compare(name: str) -> list:
        stream = load(name)
        peers = [river_score(peer, stream) for peer in (river_tree, river_forest)]
        return [name, *_cells(our_score(stream), *peers)]

    rows = with_means([compare(name) for name in SEVERAL_CLASSES])
    header = ["stream", *_OURS, "river's adaptive tree", "nodes", *_RIVER_FOREST]
    print_table("Streams with several classes, accuracy in %", header, rows)
    print()
    ours, tree, forest = rows[-1][1::2]
    print_target("the mean lead over river's adaptive tree", ours - tree, low=0)
    print_target("the mean lead over river's forest", ours - forest, low=-2)


def rare_class() -> None:
    bank = load("bank")
    ours = our_score(bank, class_weight="balanced")
    peer = river_score(river_undersampled_forest, bank)
    print_table(
        "A rare class: bank, in %",
        ["learner", "accuracy", "comparisons or nodes", "balanced accuracy"],
        [["evorules --balanced", *ours], ["river's forest, under-sampled", *peer]],
    )
    print()
    lead = ours.balanced_accuracy - peer.balanced_accuracy
    print_target("the lead in balanced accuracy", lead, low=0)


def delays() -> None:
    def compare(name: str, delay: int) -> list:
        stream = load(name)
        return [name, *_cells(our_score(stream, delay), river_score(river_forest, stream, delay))]

    for delay in DELAYS:
        rows = with_means([compare(name, delay) for name in LONG])
        header = ["stream", *_OURS, *_RIVER_FOREST]
        print_table(f"Labels {delay:,} rows late, accuracy in %", header, rows)
        print()
        _, ours, _, forest, _ = rows[-1]
        print_target(f"the mean lead with --delay {delay}", ours - forest, low=0)


def main() -> None:
    run_parts(real, generated, several_classes, rare_class, delays)


if __name__ == "__main__":
    main()
