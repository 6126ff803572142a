"""The river face, a dict at a time, against river's adaptive random forest."""

from river import forest

import evorules
from benchmarks.data import DATA_DIR
from benchmarks.harness import median_seconds, print_table, print_target
from evorules.river import AdaptiveRuleClassifier

STREAMS = ("electricity", "sea", "bank")


def play(model, rows, labels):
    predictions = []
    for row, label in zip(rows, labels, strict=True):
        predictions.append(model.predict_one(row))
        model.learn_one(row, label)
    return predictions


def measure(new_model, rows, labels):
    """Rows a second, accuracy in percent, and the predictions."""
    runs = []
    seconds = median_seconds(lambda: runs.append(play(new_model(), rows, labels)))
    right = sum(guess == label for guess, label in zip(runs[0], labels, strict=True))
    return len(rows) / seconds, 100 * right / len(rows), runs[0]


def compare(name):
    X, y = evorules.read_table(DATA_DIR / "streams" / f"{name}.csv.gz")
    columns, labels = X.to_dict(), y.tolist()
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    nominal = [column for column, value in rows[0].items() if isinstance(value, str)]
    in_blocks = evorules.AdaptiveRuleClassifier(random_state=0).test_then_train(X, y).tolist()

    speed, accuracy, predictions = measure(lambda: AdaptiveRuleClassifier(seed=0), rows, labels)
    peer_speed, peer_accuracy, _ = measure(
        lambda: forest.ARFClassifier(nominal_attributes=nominal, seed=0), rows, labels
    )
    n_unlike = sum(a != b for a, b in zip(predictions[1:], in_blocks[1:], strict=True))
    return name, speed, accuracy, peer_speed, peer_accuracy, speed / peer_speed, n_unlike


def main():
    results = [compare(name) for name in STREAMS]
    header = ["stream", "evorules, rows/s", "accuracy", "river's forest, rows/s", "accuracy"]
    print_table("Row by row through river", [*header, "ratio", "rows unlike blocks"], results)
    *_, ratios, n_unlike = zip(*results, strict=True)
    print_target("the lowest speed ratio", min(ratios), low=2)
    print_target("the number of predictions unlike test_then_train's", sum(n_unlike), high=0)


if __name__ == "__main__":
    main()
