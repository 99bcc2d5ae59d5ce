"""From a forest and a table to neighbours, a vote and the most unusual rows: python forest.py [URL]

It needs the akin package (see ../python.md), pandas, scikit-learn and lightgbm.
"""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import akin

client = akin.Client(sys.argv[1] if len(sys.argv) > 1 else None)


def create(name: str, trees: int) -> akin.Collection:
    client.delete_collection(name)
    return client.create_collection(name, size=trees, distance="Leaf")


# A table of 178 wines from three growers, with one column of categories.
table = load_wine(as_frame=True).frame.rename(columns={"target": "grower"})
table["hue"] = pd.cut(table["hue"], 3, labels=["violet", "ruby", "amber"], ordered=False)
known, new = train_test_split(table, random_state=0)
measures = known.drop(columns="grower")

# Store the model once, and then send rows as they are. It has a tree for each round and class.
model = LGBMClassifier(n_estimators=20, min_child_samples=5, n_jobs=1, verbose=-1)
model.fit(measures, known["grower"])
wines = create("wines-lightgbm", trees=model.booster_.num_trees())
wines.set_model(model)
wines.add(known, ids=known.index, features=True)  # `grower` is no feature, so it is payload

nearest = wines.search(new.head(1), limit=3, features=True, with_payload=True)
print(f"Wine {new.index[0]} is most like {nearest.ids[0]}, sharing {nearest.scores[0]} leaves.")
print(f"Theirs are {nearest.payloads[0]}.")

vote = wines.classes(new, "grower", limit=10, features=True).vote
print(f"LightGBM: the vote of 10 neighbours is right for {np.mean(vote == new['grower']):.0%}.")

outliers = wines.outliers("grower")
unusual = outliers.ids[np.argsort(-outliers.scaled)[:3]]
print("The wines least like their grower's others:")
print(table.loc[unusual, ["grower", "alcohol", "hue", "proline"]])

# scikit-learn has no model file: send the leaves that apply() returns.
numbers = measures.columns.drop("hue")
forest = RandomForestClassifier(50, random_state=0).fit(known[numbers], known["grower"])
wines = create("wines-sklearn", trees=50)
wines.add(forest.apply(known[numbers]), payloads=known[["grower"]])
vote = wines.classes(forest.apply(new[numbers]), "grower", limit=10).vote
print(f"scikit-learn: the vote of 10 neighbours is right for {np.mean(vote == new['grower']):.0%}.")
