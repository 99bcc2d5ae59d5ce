"""From trained forests to neighbours and a vote: python forest.py http://127.0.0.1:6333"""

import io
import sys
from typing import Any

import numpy as np
import requests
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

URL = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:6333"


def call(method: str, path: str, **options: Any) -> Any:
    reply = requests.request(method, f"{URL}/collections/{path}", timeout=60, **options)
    if not reply.ok:
        sys.exit(reply.json()["status"]["error"])
    return reply.json()["result"]


def post_array(path: str, array: Any, **params: Any) -> Any:
    body = io.BytesIO()
    np.save(body, array)
    headers = {"Content-Type": "application/x-npy"}
    return call("POST", path, data=body.getvalue(), headers=headers, params=params)


def create(name: str, trees: int) -> None:
    call("DELETE", name)
    call("PUT", name, json={"vectors": {"size": trees, "distance": "Leaf"}})


def label(name: str, digits: Any) -> None:
    lines = "".join(f'{{"digit": {digit}}}\n' for digit in digits)
    headers = {"Content-Type": "application/x-ndjson"}
    call("POST", f"{name}/points/import?mode=merge", data=lines, headers=headers)


def report(name: str, queries: Any, digits: Any, **params: Any) -> None:
    nearest = post_array(f"{name}/points/query/matrix", queries[:1], limit=3, **params)
    print(f"{name}: neighbours {nearest['ids'][0]} share {nearest['scores'][0]} leaves")
    votes = post_array(f"{name}/points/classes", queries, key="digit", limit=10, **params)["vote"]
    print(f"{name}: the vote of 10 neighbours is right for {np.mean(votes == digits):.0%}")


known, new, known_digits, new_digits = train_test_split(
    *load_digits(return_X_y=True), random_state=0
)

# scikit-learn: send the leaves as apply() returns them.
forest = RandomForestClassifier(50, random_state=0).fit(known, known_digits)
create("digits-sklearn", trees=50)
post_array("digits-sklearn/points/import", forest.apply(known))
label("digits-sklearn", known_digits)
report("digits-sklearn", forest.apply(new), new_digits)

# XGBoost: store the model once, then send raw features. It has a tree for each round and class.
booster = XGBClassifier(n_estimators=10, n_jobs=1).fit(known, known_digits).get_booster()
create("digits-xgboost", trees=10 * 10)
call("PUT", "digits-xgboost/model", data=bytes(booster.save_raw("json")))
post_array("digits-xgboost/points/import", known, input="features")
label("digits-xgboost", known_digits)
report("digits-xgboost", new, new_digits, input="features")
