import pytest


@pytest.fixture
def clients(akin):
    """Qdrant's client twice: on akin, and in the in-memory mode that serves as the reference."""
    from qdrant_client import QdrantClient

    remote = QdrantClient(url=akin.url, trust_env=False)
    yield remote, QdrantClient(":memory:")
    for collection in remote.get_collections().collections:
        remote.delete_collection(collection.name)
    remote.close()
