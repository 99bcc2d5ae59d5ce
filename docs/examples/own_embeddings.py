"""Searches voicings by an app's own text vectors: python own_embeddings.py [URL]

It needs the voicing set "guitar", which `akin serve --demo` makes.
"""

import sys
from typing import Any

import requests
from sklearn.feature_extraction.text import HashingVectorizer

URL = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:6333"
CAPTIONS = {
    "x32000": "a dreamy, ringing chord to end a slow ballad",
    "022000": "dark and heavy, every string ringing",
    "x7678x": "a biting blues-rock stab",
    "8-10-9-9-8-8": "a smooth, dreamy chord for a jazz ballad",
}


def embed(texts: list[str]) -> Any:
    """Word counts in 384 dimensions. Put your own model here, such as a sentence encoder."""
    return HashingVectorizer(n_features=384).transform(texts).toarray().tolist()


def call(method: str, path: str, body: Any) -> Any:
    reply = requests.request(method, URL + path, json=body, timeout=60)
    if not reply.ok:
        sys.exit(reply.json()["status"]["error"])
    return reply.json()["result"]


payloads = [
    call("POST", "/voicings/guitar/describe", {"diagram": diagram}) | {"caption": caption}
    for diagram, caption in CAPTIONS.items()
]
if not call("GET", "/collections/moods/exists", None)["exists"]:
    call("PUT", "/collections/moods", {"vectors": {"size": 384, "distance": "Cosine"}})
vectors = embed(list(CAPTIONS.values()))
batch = {"ids": list(range(len(payloads))), "vectors": vectors, "payloads": payloads}
call("PUT", "/collections/moods/points", {"batch": batch})

query = {
    "query": embed(["dreamy jazz ballad"])[0],
    "filter": {"must": {"key": "barre", "match": {"value": False}}},
    "limit": 1,
    "with_payload": True,
}
for hit in call("POST", "/collections/moods/points/query", query)["points"]:
    print(hit["payload"]["names"][0], hit["payload"]["diagram"], hit["payload"]["caption"])
