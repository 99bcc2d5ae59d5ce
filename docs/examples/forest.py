"""From trained forests to neighbours and a vote: python forest.py [URL]

It needs the akin package (see ../python.md), scikit-learn and xgboost.
"""

import sys
from typing import Any

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

import akin

client = akin.Client(sys.argv[1] if len(sys.argv) > 1 else None)
known, new, known_digits, new_digits = train_test_split(
    *load_digits(return_X_y=True), random_state=0
)
labels = [{"digit": digit} for digit in known_digits]


def create(name: str, trees: int) -> akin.Collection:
    client.delete_collection(name)
    return client.create_collection(name, size=trees, distance="Leaf")


def report(digits: akin.Collection, queries: Any, features: bool = False) -> None:
    nearest = digits.search(queries[0], limit=3, features=features)
    print(f"{digits.name}: neighbours {nearest.ids[0]} share {nearest.scores[0]} leaves")
    right = digits.classes(queries, "digit", limit=10, features=features).vote == new_digits
    print(f"{digits.name}: the vote of 10 neighbours is right for {right.mean():.0%}")


# scikit-learn: send the leaves as apply() returns them.
forest = RandomForestClassifier(50, random_state=0).fit(known, known_digits)
digits = create("digits-sklearn", trees=50)
digits.add(forest.apply(known), payloads=labels)
report(digits, forest.apply(new))

# XGBoost: store the model once, then send raw features. It has a tree for each round and class.
digits = create("digits-xgboost", trees=10 * 10)
digits.set_model(XGBClassifier(n_estimators=10, n_jobs=1).fit(known, known_digits))
digits.add(known, payloads=labels, features=True)
report(digits, new, features=True)
