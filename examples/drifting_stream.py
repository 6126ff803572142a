"""Follow a stream of payments whose fraud changes, and run the current rule as SQL.

Needs the `river` extra.
"""

import random
import sqlite3

from river import metrics

import evorules
from evorules.river import AdaptiveRuleClassifier

chance = random.Random(0)


def new_payment():
    return {
        "amount": round(chance.uniform(1, 1000), 2),
        "hour": chance.randrange(24),
        "channel": chance.choice(["shop", "web", "phone"]),
    }


PHASES = {
    "Before the drift": lambda payment: payment["amount"] > 800 and payment["channel"] == "web",
    "After the drift": lambda payment: payment["hour"] < 4 and payment["channel"] == "phone",
}

classifier = AdaptiveRuleClassifier(class_weight="balanced", max_comparisons=6, seed=0)
for phase, is_fraud in PHASES.items():
    score = metrics.BalancedAccuracy()
    for _ in range(5000):
        payment = new_payment()
        prediction = classifier.predict_one(payment)
        label = "fraud" if is_fraud(payment) else "fine"
        classifier.learn_one(payment, label)
        if prediction is not None:
            score.update(label, prediction)
    print(f"{phase}:\n{classifier.model_}\nBalanced accuracy: {score.get():.1%}\n")

print(classifier.debug_one({"amount": 25.0, "hour": 2, "channel": "phone"}))

payments = [new_payment() for _ in range(1000)]
database = sqlite3.connect(":memory:")
database.row_factory = sqlite3.Row
database.execute("CREATE TABLE payments (amount REAL, hour INTEGER, channel TEXT)")
database.executemany("INSERT INTO payments VALUES (:amount, :hour, :channel)", payments)
query = evorules.export(classifier.model_, "sql", table="payments")
in_sql = [row["prediction"] for row in database.execute(query)]
database.close()
print(f"SQLite agrees on {(classifier.model_.predict(payments) == in_sql).mean():.0%} of new rows.")
