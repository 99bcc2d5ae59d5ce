"""LangChain and LlamaIndex give the same results on akin as on Qdrant's in-memory mode."""

import uuid
import zlib

import numpy as np
import pytest

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:.*local Qdrant")]

TEXTS = [f"note {n} on {topic}" for n in range(10) for topic in ("guitars", "forests", "neurons")]
IDS = [str(uuid.UUID(int=n)) for n in range(len(TEXTS))]
METADATA = [{"topic": text.split()[-1], "page": n} for n, text in enumerate(TEXTS)]


def embed(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=16).tolist()


def use_langchain(client):
    from langchain_core.embeddings import Embeddings
    from langchain_qdrant import QdrantVectorStore
    from qdrant_client import models

    class Seeded(Embeddings):
        def embed_documents(self, texts):
            return [embed(text) for text in texts]

        def embed_query(self, text):
            return embed(text)

    client.create_collection("notes", {"": models.VectorParams(size=16, distance="Cosine")})
    store = QdrantVectorStore(client, "notes", Seeded())
    store.add_texts(TEXTS, METADATA, IDS)
    store.delete(IDS[:2])
    forests = models.Filter(must={"key": "metadata.topic", "match": {"value": "forests"}})
    scored = store.similarity_search_with_score(TEXTS[5], k=3)
    assert scored[0][0].page_content == TEXTS[5] and scored[0][1] == pytest.approx(1)
    return [
        [document for document, _ in scored],
        store.similarity_search("trees", k=20, filter=forests),
        store.max_marginal_relevance_search("anything", k=5, fetch_k=15),
        store.get_by_ids(IDS[:4]),
    ]


def use_llama_index(client):
    from llama_index.core.schema import NodeRelationship, RelatedNodeInfo, TextNode
    from llama_index.core.vector_stores import MetadataFilters, VectorStoreQuery
    from llama_index.vector_stores.qdrant import QdrantVectorStore

    def where(key, operator, value):
        return MetadataFilters(filters=[{"key": key, "operator": operator, "value": value}])

    def search(filters=None):
        query = VectorStoreQuery(embed("anything"), similarity_top_k=6, filters=filters)
        return [node.text for node in store.query(query).nodes]

    nodes = [
        TextNode(id_=id, text=text, metadata=metadata, embedding=embed(text))
        for id, text, metadata in zip(IDS, TEXTS, METADATA, strict=True)
    ]
    for node in nodes:
        node.relationships[NodeRelationship.SOURCE] = RelatedNodeInfo(
            node_id=node.metadata["topic"]
        )
    QdrantVectorStore("notes", client).add(nodes[:10])
    store = QdrantVectorStore("notes", client)
    store.add(nodes[10:])
    results = [
        search(),
        search(where("page", ">=", 25)),
        search(where("topic", "nin", ["forests"])),
        search(where("topic", "text_match", "Neurons")),
    ]
    store.delete("guitars")
    store.delete_nodes(IDS[:5])
    results += [search(), [node.text for node in store.get_nodes(filters=where("page", "<", 9))]]
    store.clear()
    assert not client.collection_exists("notes")
    return results


@pytest.mark.parametrize("use", [use_langchain, use_llama_index])
def test_a_framework_works_unchanged(clients, use):
    ours, reference = map(use, clients)
    assert all(ours) and ours == reference
