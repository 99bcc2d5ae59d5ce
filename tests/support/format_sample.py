"""Writes a data folder as kill -9 leaves it, and its answers, to test later versions against.

Run it once for each new format: python -m tests.support.format_sample tests/data/format-N
It writes format-N.tar.xz, with the daemon of AKIN_BUILD_DIR. A name like cluster-N gives the
folders of a cluster's nodes, and its log.
"""

import contextlib
import json
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import requests

from tests.support.cluster import Cluster
from tests.support.daemon import ROOT, Daemon
from tests.support.nats import Nats
from tests.support.segments import BALLAST_BYTES, usage
from tests.support.wire import eventually

POINTS, FOREST = "/collections/points", "/collections/forest"
LARGE, UNFINISHED = "/collections/large", "/collections/unfinished"
KINDS = "/collections/kinds"
INDEXES = {"Cosine": "ivf_flat", "Dot": "pq"}
LEAF_DATA = ROOT / "tests" / "data" / "leaf"
FLAGS = ["--backend", "cpu", "--log-level", "debug"]
UUID = "01234567-89ab-cdef-0123-456789abcdef"


def write_points(akin: Daemon) -> None:
    """Leaves a compacted start, then every kind of record and change."""
    rows = np.random.default_rng(1).integers(0, 4, (60, 4))
    distances = {"dense": "Euclid", "leaves": "Leaf"}
    akin.put(POINTS, {"vectors": {n: {"size": 4, "distance": d} for n, d in distances.items()}})
    akin.post(f"{POINTS}/points/import?using=dense", rows)
    akin.post(f"{POINTS}/points/import?using=leaves&mode=merge", rows[::-1])
    akin.put(f"{POINTS}/points/payload", {"points": [0], "payload": {"x": "x" * 2_000_000}})
    akin.put(f"{POINTS}/points/payload", {"points": [0, 1], "payload": {"n": 2**64 - 1}})
    while "compacted in" not in akin.log():
        time.sleep(0.01)
    for point, leaf in [(5, 3), (2**64 - 1, 300), (UUID, 70_000)]:
        vector = {"dense": [0.1, 0.2, 0.3, 0.4], "leaves": [leaf, 0, 1, 2]}
        akin.put(f"{POINTS}/points", {"points": [{"id": point, "vector": vector}]})
    akin.post(f"{POINTS}/points/import?using=dense&first_id=55", rows[:10])
    lines = {"headers": {"Content-Type": "application/x-ndjson"}}
    akin.post(f"{POINTS}/points/import?mode=merge", b'{"id": 1, "payload": {"k": "v"}}', **lines)
    akin.post(f"{POINTS}/points/payload", {"points": [UUID], "payload": {"k": "é"}})
    akin.post(f"{POINTS}/points/vectors/delete", {"points": [2], "vector": ["dense"]})
    akin.post(f"{POINTS}/points/delete", {"points": [3]})
    akin.put(f"{POINTS}/index", {"field_name": "k", "field_schema": "keyword"})
    akin.put(f"{POINTS}/vector-index?wait=true", {"using": "dense", "type": "ivf_pq", "lists": 2})


def write_large(akin: Daemon) -> None:
    """Too much for a log, and its vectors are each in an order of their own."""
    rows = np.random.default_rng(2).integers(1, 9, (40, 4)).tolist()
    akin.put(LARGE, {"vectors": {d: {"size": 4, "distance": d} for d in INDEXES}})
    padding = {"x": "x" * 120_000}
    parts = [
        (
            "replace",
            [{"id": n, "vector": {"Dot": rows[n % 9]}, "payload": padding} for n in range(40)],
        ),
        ("merge", [{"id": 39 - n, "vector": {"Cosine": rows[n % 7]}} for n in range(39)]),
    ]
    for mode, points in parts:
        lines = "\n".join(map(json.dumps, points)).encode()
        headers = {"Content-Type": "application/x-ndjson"}
        akin.post(f"{LARGE}/points/import?mode={mode}", lines, headers=headers)
    for vector, index in INDEXES.items():
        akin.put(f"{LARGE}/vector-index?wait=true", {"using": vector, "type": index})
    akin.post(f"{LARGE}/points/payload", {"points": [4], "payload": {"k": 1}})
    akin.post(f"{LARGE}/points/delete", {"points": [5]})


def vectors_of_each_kind(row: Any) -> dict[str, Any]:
    cells = row.tolist()
    sparse = {"indices": [1, cells[0] + 2], "values": cells[1:3]}
    return {
        "graph": cells,
        "float16": (row / 7).tolist(),
        "uint8": cells,
        "multi": [cells, cells[::-1]],
        "sparse": sparse,
    }


def write_kinds(akin: Daemon) -> None:
    """A segment and a log with every kind of vector, a graph, and an alias."""
    plain = {"size": 5, "distance": "Cosine"}
    dense = {name: plain | {"datatype": name} for name in ("float16", "uint8")}
    dense |= {"graph": plain, "multi": plain | {"multivector_config": {"comparator": "max_sim"}}}
    akin.put(KINDS, {"vectors": dense, "sparse_vectors": {"sparse": {"modifier": "idf"}}})
    rows = np.random.default_rng(3).integers(1, 99, (300, 5))
    points = [{"id": n, "vector": vectors_of_each_kind(row)} for n, row in enumerate(rows)]
    ballast = points[0] | {"payload": {"x": "x" * BALLAST_BYTES}}
    akin.put(f"{KINDS}/points", {"points": [ballast, *points[1:290]]})
    akin.put(f"{KINDS}/points", {"points": points[:1]})
    eventually(lambda: usage(akin, KINDS)["segments"] > 0)
    akin.put(f"{KINDS}/points", {"points": points[290:]})
    akin.put(f"{KINDS}/vector-index?wait=true", {"using": "graph", "type": "graph"})
    alias = {"collection_name": "kinds", "alias_name": "other name"}
    akin.post("/collections/aliases", {"actions": [{"create_alias": alias}]})


def kill_in_an_import(akin: Daemon) -> None:
    def send() -> None:
        with contextlib.suppress(requests.RequestException):
            akin.send("POST", f"{UNFINISHED}/points/import", np.ones((100_000, 1024), np.float32))

    threading.Thread(target=send).start()
    while akin.get("/stats")["collections"]["unfinished"]["importing_rows"] == 0:
        time.sleep(0.001)
    akin.kill()


def write_others(akin: Daemon) -> None:
    akin.load("forest", np.load(LEAF_DATA / "xgb_cat_leaves.npy")[:5], "Leaf")
    akin.put(f"{FOREST}/model", (LEAF_DATA / "xgb_cat_model.json").read_bytes())
    akin.load("unfinished", np.ones((2, 1024), np.float32), "Dot")
    akin.put("/voicings/bass", {"instrument": "bass", "max_fret": 1})
    samples = {"position": [[0.5], [2.5], [4.5]], "position_time": [0, 0.002, 0.004]}
    electrode = {"mark_std": 24, "marks": [[80, 95]], "spike_times": [0.001]}
    bins = {"position_bin_centers": [[1], [3], [5]], "position_std": [6]}
    akin.put("/decoders/track", bins | samples | {"electrodes": [electrode]})


def questions() -> list[tuple[str, str, Any]]:
    whole = {"query": [1, 0, 1, 2], "limit": 100, "with_payload": True, "with_vector": True}
    small = whole | {"with_payload": ["k"]}
    few = {"limit": 3, "with_vector": True}
    features = np.nan_to_num(np.load(LEAF_DATA / "xgb_cat_features.npy")[0]).tolist()
    return [
        ("POST", f"{POINTS}/points/query", whole | {"using": "dense", "params": {"exact": True}}),
        ("POST", f"{POINTS}/points/query", whole | {"using": "leaves"}),
        ("GET", f"{POINTS}/vector-index/codebooks?using=dense", None),
        *(("POST", f"{LARGE}/points/query", small | {"using": using}) for using in INDEXES),
        *(("GET", f"{LARGE}/vector-index/codebooks?using={using}", None) for using in INDEXES),
        *(
            ("POST", f"{KINDS}/points/query", few | {"using": using, "query": query})
            for using, query in vectors_of_each_kind(np.arange(1, 6)).items()
        ),
        ("GET", f"{KINDS}/vector-index/codebooks?using=graph", None),
        ("POST", f"{UNFINISHED}/points/count", {}),
        ("POST", f"{FOREST}/points/query", {"query": {"features": features}}),
        ("GET", "/voicings/bass/search?like=0110&limit=1", None),
        ("POST", "/decoders/track/intensity", {"queries": [[90, 90]]}),
    ]


def stored_part(answer: Any) -> Any:
    """Most of a voicing is worked out when it is asked for, and may improve."""
    if "voicings" in answer:
        return {"voicings": [{"id": v["id"], "diagram": v["diagram"]} for v in answer["voicings"]]}
    return answer


def write_all(akin: Daemon, folder: Path) -> None:
    write_points(akin)
    write_large(akin)
    write_kinds(akin)
    write_others(akin)
    lines = [json.dumps([*asked, stored_part(akin.call(*asked))]) + "\n" for asked in questions()]
    (folder / "answers.jsonl").write_text("".join(lines))


def write_single(folder: Path) -> None:
    with Daemon(folder, FLAGS) as akin:
        write_all(akin, folder)
        for path in [POINTS, LARGE, KINDS, FOREST, "/collections/bass", "/decoders/track"]:
            akin.post(f"{path}/snapshots")
        kill_in_an_import(akin)


def write_cluster(folder: Path) -> None:
    """One node of each shard leaves at once, and takes its folder, so the whole log is kept."""
    with (
        Nats(folder, ["127.0.0.1"]) as nats,
        Cluster(folder, nats, 2, 2, FLAGS, name="sample") as cluster,
    ):
        for node in cluster.nodes[2:]:
            node.stop()
            shutil.rmtree(node.data)
        write_all(cluster, folder)
        eventually(lambda: all(usage(node, LARGE)["segments"] for node in cluster.running()))
        cluster.kill()
    (nats.servers[0].folder / "nats.conf").unlink()


def main(sample: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (write_cluster if sample.name.startswith("cluster") else write_single)(Path(folder))
        for log in list(Path(folder).rglob("*.log")):
            log.unlink()
        shutil.make_archive(str(sample.resolve()), "xztar", folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
