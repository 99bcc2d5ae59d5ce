"""NumPy arrays in and out of the akin similarity-search daemon.

    teas = akin.Client().create_collection("teas", size=384)
    teas.add(vectors)
    teas.search(queries, limit=5).ids

For editing points, scrolling and snapshots, use Qdrant's client on the same daemon.
"""

from akin.client import Client
from akin.collection import Collection
from akin.connection import AkinError
from akin.decoder import Decoder, Electrode
from akin.results import (
    Classes,
    Hits,
    Likelihood,
    Neighbors,
    Outliers,
    PlaceFields,
    Posterior,
    Scores,
)

__all__ = [
    "AkinError",
    "Classes",
    "Client",
    "Collection",
    "Decoder",
    "Electrode",
    "Hits",
    "Likelihood",
    "Neighbors",
    "Outliers",
    "PlaceFields",
    "Posterior",
    "Scores",
]
