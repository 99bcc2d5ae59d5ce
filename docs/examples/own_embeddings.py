"""Searches voicings by an app's own text vectors: python own_embeddings.py [URL]

It needs the akin package (see ../python.md), and the voicing set "guitar", which
`akin serve --demo` makes.
"""

import sys
from typing import Any

from sklearn.feature_extraction.text import HashingVectorizer

import akin

CAPTIONS = {
    "x32000": "a dreamy, ringing chord to end a slow ballad",
    "022000": "dark and heavy, every string ringing",
    "x7678x": "a biting blues-rock stab",
    "8-10-9-9-8-8": "a smooth, dreamy chord for a jazz ballad",
}


def embed(texts: list[str]) -> Any:
    """Word counts in 384 dimensions. Put your own model here, such as a sentence encoder."""
    return HashingVectorizer(n_features=384).transform(texts).toarray()


client = akin.Client(sys.argv[1] if len(sys.argv) > 1 else None)
payloads = [
    client.request("POST", "/voicings/guitar/describe", {"diagram": diagram}) | {"caption": caption}
    for diagram, caption in CAPTIONS.items()
]
client.delete_collection("example-moods")
moods = client.create_collection("example-moods", size=384)
moods.add(embed(list(CAPTIONS.values())), payloads=payloads)

no_barre = {"must": {"key": "barre", "match": {"value": False}}}
hits = moods.search(embed(["dreamy jazz ballad"]), limit=1, filter=no_barre, with_payload=True)
for best in hits.payloads[0]:
    print(best["names"][0], best["diagram"], best["caption"])
