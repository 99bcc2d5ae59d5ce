"""Hybrid retrieval through each framework, as on Qdrant's in-memory mode, and mem0's store.

The encoders are made up, so that nothing is downloaded. One text has a rare word, and the question
has that word with another text's embedding: only a search of both kinds finds both texts.
"""

import functools
import zlib
from collections import Counter

import pytest

from tests.clients.test_frameworks import IDS, METADATA, TEXTS, embed

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.filterwarnings("ignore:.*local Qdrant"),
]

# The repeats give each text another sparse score, so that no tie decides a rank.
CORPUS = [text + " note" * n for n, text in enumerate(TEXTS)]
CORPUS[4] += " zebra"
QUESTION = "zebra " * 40 + "note"
BY_WORD, BY_MEANING = CORPUS[4], CORPUS[7]


def dense(text):
    return embed(BY_MEANING if text == QUESTION else text)


def sparse(text):
    counts = Counter(zlib.crc32(word.encode()) for word in text.split())
    return {"indices": list(counts), "values": [float(count) for count in counts.values()]}


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch, tmp_path):
    for name in ["HAYSTACK_TELEMETRY_ENABLED", "MEM0_TELEMETRY", "LANGSMITH_TRACING"]:
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("MEM0_DIR", str(tmp_path))


def use_langchain(location):
    from langchain_core.embeddings import Embeddings
    from langchain_qdrant import QdrantVectorStore, RetrievalMode, SparseEmbeddings, SparseVector

    class Dense(Embeddings):
        embed_query = staticmethod(dense)

        def embed_documents(self, texts):
            return [dense(text) for text in texts]

    class Sparse(SparseEmbeddings):
        def embed_query(self, text):
            return SparseVector(**sparse(text))

        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

    store = QdrantVectorStore.from_texts(
        CORPUS,
        Dense(),
        METADATA,
        IDS,
        location=location,
        sparse_embedding=Sparse(),
        retrieval_mode=RetrievalMode.HYBRID,
    )
    return {d.page_content: score for d, score in store.similarity_search_with_score(QUESTION, 4)}


def use_llama_index(location):
    from llama_index.core.schema import TextNode
    from llama_index.core.vector_stores import VectorStoreQuery
    from llama_index.vector_stores.qdrant import QdrantVectorStore
    from qdrant_client import QdrantClient

    def encode(texts):
        return [[sparse(text)[part] for text in texts] for part in ("indices", "values")]

    store = functools.partial(
        QdrantVectorStore,
        "llama",
        QdrantClient(location),
        enable_hybrid=True,
        sparse_doc_fn=encode,
        sparse_query_fn=encode,
    )
    pairs = zip(IDS, CORPUS, strict=True)
    store().add([TextNode(id_=id, text=text, embedding=dense(text)) for id, text in pairs])
    found = store().query(VectorStoreQuery(dense(QUESTION), 4, query_str=QUESTION, mode="hybrid"))
    return {node.text: score for node, score in zip(found.nodes, found.similarities, strict=True)}


def use_haystack(location):
    from haystack import Document
    from haystack.dataclasses import SparseEmbedding
    from haystack_integrations.components.retrievers.qdrant import QdrantHybridRetriever
    from haystack_integrations.document_stores.qdrant import QdrantDocumentStore

    def document(text, meta):
        words = SparseEmbedding(**sparse(text))
        return Document(content=text, meta=meta, embedding=dense(text), sparse_embedding=words)

    store = QdrantDocumentStore(
        location, embedding_dim=16, use_sparse_embeddings=True, sparse_idf=True, progress_bar=False
    )
    assert store.write_documents(list(map(document, CORPUS, METADATA))) == len(CORPUS)
    early = {"field": "meta.page", "operator": "<", "value": 20}
    found = QdrantHybridRetriever(store, early, top_k=4).run(
        dense(QUESTION), SparseEmbedding(**sparse(QUESTION))
    )
    return {d.content: d.score for d in found["documents"]}


@pytest.mark.parametrize("use", [use_langchain, use_llama_index, use_haystack])
def test_hybrid_retrieval_finds_by_word_and_by_meaning(akin, use):
    before = len(akin.get("/collections")["collections"])
    ours, reference = use(akin.url), use(":memory:")
    assert len(akin.get("/collections")["collections"]) == before + 1
    assert {BY_WORD, BY_MEANING} < set(ours)
    assert list(ours.values()) == pytest.approx(list(reference.values()), abs=1e-5)


def test_mem0_starts_with_its_defaults_and_remembers(akin):
    from mem0.configs.vector_stores.qdrant import QdrantConfig
    from mem0.utils.factory import VectorStoreFactory

    def start():
        host, port = akin.url.removeprefix("http://").split(":")
        store = VectorStoreFactory.create("qdrant", QdrantConfig(host=host, port=port))
        # With fastembed installed, it would download a model.
        store._bm25_encoder = False
        return store

    vectors = [embed(text) * (1536 // 16) for text in TEXTS[:4]]
    payloads = [{"data": text, "user_id": f"u{n % 2}"} for n, text in enumerate(TEXTS[:4])]
    start().insert(vectors, payloads, IDS[:4])
    store = start()
    store.delete(IDS[1])
    assert [hit.id for hit in store.search("", vectors[2], 5, {"user_id": "u0"})] == [
        IDS[2],
        IDS[0],
    ]
    assert [point.id for point in store.list({"user_id": "u1"})[0]] == [IDS[3]]
    described = akin.get("/collections/mem0")
    assert described["config"]["params"]["sparse_vectors"] == {"bm25": {"modifier": "idf"}}
    assert described["payload_schema"]["user_id"] == {"data_type": "keyword", "points": 3}
