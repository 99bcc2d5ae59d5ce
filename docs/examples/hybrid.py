"""Searches text by meaning and by words at once: python hybrid.py [URL]

It needs `pip install qdrant-client onnxruntime tokenizers huggingface_hub`, and downloads the
sentence encoder all-MiniLM-L6-v2 (23 MB) on its first run. The daemon does the BM25 half itself.
"""

import sys
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from qdrant_client import QdrantClient, models
from tokenizers import Tokenizer

ARTICLES = [
    "To reset a forgotten password, follow the link on the sign-in page.",
    "Refunds reach your card within five working days of the return.",
    "Error E4012 means that the printer has run out of cyan ink.",
    "Error E4021 means that paper is jammed behind the rear tray.",
    "Parcels sent abroad take two weeks, and customs may charge a fee.",
    "The battery lasts longer if you dim the screen and turn off Bluetooth.",
]
QUESTIONS = ["When do I get my money back?", "E4021", "My phone is dead by noon"]
MODEL, COLLECTION = "Xenova/all-MiniLM-L6-v2", "example-articles"

tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
encoder = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"))


def meaning(text: str) -> Any:
    """The mean of the encoder's vectors for the text's tokens."""
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return encoder.run(None, inputs)[0][0].mean(axis=0).tolist()


def words(text: str) -> models.Document:
    return models.Document(text=text, model="qdrant/bm25")


# With cloud_inference the client sends documents as they are, for the server to index.
client = QdrantClient(sys.argv[1] if len(sys.argv) > 1 else "localhost", cloud_inference=True)
client.delete_collection(COLLECTION)
client.create_collection(
    COLLECTION,
    vectors_config={"meaning": models.VectorParams(size=384, distance=models.Distance.COSINE)},
    sparse_vectors_config={"words": models.SparseVectorParams(modifier=models.Modifier.IDF)},
)
points = [
    models.PointStruct(
        id=number, vector={"meaning": meaning(text), "words": words(text)}, payload={"text": text}
    )
    for number, text in enumerate(ARTICLES)
]
client.upsert(COLLECTION, points)

for question in QUESTIONS:
    hits = client.query_points(
        COLLECTION,
        prefetch=[
            models.Prefetch(query=words(question), using="words", limit=20),
            models.Prefetch(query=meaning(question), using="meaning", limit=20),
        ],
        query=models.FusionQuery(fusion=models.Fusion.RRF),
        limit=1,
    ).points
    for hit in hits:
        print(question, "->", (hit.payload or {})["text"])
