"""What points/scores and points/classes make of ids, payloads, filters and bad input."""

import io

import numpy as np
import pytest

from tests.support.forests import attach, load_labelled


def classes(akin, path, queries, **options):
    return akin.post(f"{path}/points/classes", {"queries": queries, "key": "label"} | options)


def test_scores_follow_ids_not_the_order_of_writing(akin):
    path = "/collections/order"
    akin.put(path, {"vectors": {"a": {"size": 2, "distance": "Leaf"}}})
    written = [(9, [1, 1]), (2**64 - 1, [0, 0]), (4, [1, 0]), (7, [1, 1]), (9, [0, 1])]
    for number, leaves in written:
        akin.put(f"{path}/points", {"points": [{"id": number, "vector": {"a": leaves}}]})
    akin.put(f"{path}/points", {"points": [{"id": 5, "vector": {}}]})
    akin.post(f"{path}/points/delete", {"points": [7]})
    body = {"queries": [[1, 0], [0, 1]], "using": "a"}
    found = akin.post(f"{path}/points/scores", body)
    assert found == {"ids": [4, 9, 2**64 - 1], "scores": [[2, 0, 1], [0, 2, 1]]}

    reply = akin.send(
        "POST", f"{path}/points/scores", body, headers={"Accept": "application/x-npy"}
    )
    assert np.load(io.BytesIO(reply.content)).tolist() == found["scores"]
    found = akin.post(f"{path}/points/scores", body | {"filter": {"must": {"has_id": [9]}}})
    assert found == {"ids": [9], "scores": [[0], [2]]}
    found = akin.post(f"{path}/points/scores", body | {"filter": {"must": {"has_id": [7]}}})
    assert found == {"ids": [], "scores": [[], []]}


def test_classes_rise_and_keep_their_values(akin):
    labels = ["b", 10, 2**64 - 1, 'a"<', -3, True, 2.5, "", 2**53 + 1, 10.0, False, None, 2]
    path = load_labelled(akin, "values", [[0]] * len(labels), "Leaf", labels)
    found = classes(akin, path, [[0]])
    assert found["classes"] == [False, True, -3, 2, 2.5, 10, 2**53 + 1, 2**64 - 1, "", 'a"<', "b"]
    assert found["count"] == [[1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1]]
    assert found["vote"] == [10]


def test_a_list_puts_a_point_in_each_of_its_classes_once(akin):
    labels = [["x", "y", "x"], [], "y", None]
    path = load_labelled(akin, "lists", [[1, 1], [1, 1], [1, 0], [5, 5]], "Leaf", labels)
    found = classes(akin, path, [[1, 1]])
    assert (found["classes"], found["count"], found["sum"]) == (["x", "y"], [[1, 2]], [[2, 3]])

    found = classes(akin, path, [[1, 1], [5, 5]], limit=1)
    assert found["count"] == [[1, 1], [0, 0]]
    assert found["max"] == [[2, 2], [None, None]]
    assert found["vote"] == ["x", None]


def test_filters_and_merged_labels(akin):
    path = akin.load("merged", np.array([[1, 1], [1, 0], [0, 0], [1, 1]]), "Leaf")
    assert classes(akin, path, [[1, 1]]) == {
        "classes": [],
        **{name: [[]] for name in ["count", "sum", "sum_squares", "max"]},
        "vote": [None],
    }
    attach(akin, path, [{"label": name, "year": 2020 + i} for i, name in enumerate("abbc")])
    recent = {"must": {"key": "year", "range": {"gt": 2020}}}
    for options in [{}, {"limit": 1000}]:
        found = classes(akin, path, [[1, 1]], filter=recent, **options)
        assert (found["classes"], found["sum_squares"]) == (["b", "c"], [[1, 4]])
        assert found["vote"] == ["b" if options else "c"]


def test_more_rows_and_classes_than_one_pass_takes(akin):
    rows = (np.arange(2**20 + 5000) % 3).astype(np.uint8)[:, None]
    path = akin.load("long", rows, "Leaf")
    points = [{"id": i, "vector": rows[i], "payload": {"label": i % 1500}} for i in range(3000)]
    akin.post(f"{path}/points/payload", {"points": [3001], "payload": {"label": 1}})
    akin.put(f"{path}/points", {"points": points})
    found = classes(akin, path, [[1]])
    assert found["classes"] == list(range(1500))
    assert found["sum"] == [[2 * (i % 3 == 1) + (i == 1) for i in range(1500)]]
    akin.delete(path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"key": None}, "key"),
        ({"key": "label"}, 'key "label": point 1: expected a string, number or boolean'),
        ({"key": "k", "limit": 0}, "limit"),
        ({"key": "k", "k": 3}, "k"),
        ({"key": "k", "queries": [[1, 2]]}, "expected rows of 1"),
        ({"key": "k", "queries": [[1.5]]}, "1.5"),
    ],
)
def test_bad_requests(akin, options, words):
    akin.delete("/collections/bad")
    path = load_labelled(akin, "bad", [[0], [0]], "Leaf", [1, {"a": 1}])
    assert words in akin.refused(
        400, "POST", f"{path}/points/classes", {"queries": [[0]]} | options
    )
