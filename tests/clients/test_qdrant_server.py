"""What Qdrant's client asks of a server as a whole, and moving in and out with it."""

import warnings

import pytest
from qdrant_client import QdrantClient
from qdrant_client import models as m
from qdrant_client.common.version_check import is_compatible

pytestmark = pytest.mark.heavy

VECTORS = {"text": m.VectorParams(size=2, distance="Dot", on_disk=True)}
POINTS = [m.PointStruct(id=n, vector={"text": [n, 1]}, payload={"t": f"w{n}"}) for n in range(150)]
STEMMED = m.TextIndexParams(
    type="text", stopwords="english", stemmer=m.SnowballParams(type="snowball", language="english")
)


def test_the_pinned_client_takes_the_version_for_its_own(akin):
    from importlib.metadata import version

    assert is_compatible(version("qdrant-client"), akin.get("/")["version"])


def contents(client):
    return client.scroll("c", limit=999, with_vectors=True)[0]


def test_a_collection_migrates_in_across_and_out(clients, start_akin):
    first, source = clients
    second, last = QdrantClient(start_akin().url, trust_env=False), QdrantClient(":memory:")
    source.create_collection("c", VECTORS, metadata={"model": "e5"})
    source.upsert("c", POINTS)
    source.migrate(first)
    first.create_payload_index("c", "t", STEMMED)
    first.update_collection(
        "c",
        hnsw_config=m.HnswConfigDiff(m=8),
        quantization_config=m.BinaryQuantization(binary=m.BinaryQuantizationConfig()),
        strict_mode_config=m.StrictModeConfig(enabled=True, max_query_limit=1000),
    )
    first.migrate(second)
    assert second.get_collection("c") == first.get_collection("c")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Payload indexes have no effect")
        second.migrate(last)
    assert contents(last) == contents(source)
    assert last.get_collection("c").config.metadata == {"model": "e5"}
    second.close()


def test_the_client_reads_each_description(akin, clients):
    client, _ = clients
    client.create_collection("c", VECTORS)
    client.upsert("c", POINTS)
    create = m.CreateAlias(collection_name="c", alias_name="live")
    client.update_collection_aliases([m.CreateAliasOperation(create_alias=create)])
    assert client.get_aliases() == client.get_collection_aliases("c")
    assert client.get_aliases().aliases[0].alias_name == "live"
    assert client.cluster_status().status == "disabled"
    assert client.collection_cluster_info("live").local_shards[0].points_count == len(POINTS)
    assert client.list_shard_keys("c").shard_keys is None
    assert client.get_optimizations("c").running == []
    assert [client.create_full_snapshot()] == client.list_full_snapshots()
    assert client.http.beta_api.get_issues() and client.http.beta_api.clear_issues().result

    telemetry = client.http.service_api.telemetry
    brief = telemetry(anonymize=True, details_level=9).result
    assert (brief.collections.number_of_collections, brief.collections.collections) == (1, None)
    assert brief.requests.rest.responses["PUT /collections/{collection_name}/points"]["200"].count
    assert telemetry(details_level=1).result.collections.collections[0].vectors == len(POINTS)
    (detailed,) = telemetry(details_level=3).result.collections.collections
    assert (detailed.id, detailed.config.params.vectors) == ("c", VECTORS)
    assert detailed.shards[0].local.num_vectors_by_name == {"text": len(POINTS)}
    assert 'collection="c"' in akin.send("GET", "/metrics").text
    anonymous = akin.send("GET", "/metrics?anonymize=true").text
    assert "akin_uptime" in anonymous and "collection=" not in anonymous
