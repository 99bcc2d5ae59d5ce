"""The dashboard: its files, and the page itself in headless Chromium."""

import gzip
import json
import re
from urllib.parse import quote

import numpy as np
import pytest

from tests.support.browser import ENTER, is_installed, start_browser
from tests.support.daemon import ROOT

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"
KEY = "a key for the dashboard test"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not is_installed():
        pytest.skip("chromium and chromedriver are not installed")
    with start_browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    yield chromium
    chromium.open("about:blank")
    # Refused requests are logged too, and tests make some on purpose.
    assert [error for error in chromium.errors() if "Failed to load resource" not in error] == []


def test_files_are_embedded_and_need_no_key(start_akin):
    akin = start_akin(env={"AKIN_API_KEY": KEY})
    page = akin.send("GET", "/dashboard")
    assert page.headers["Content-Type"].startswith("text/html")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    for pattern in ["*.js", "*.css", "*.svg", "*.html"]:
        for path in (ROOT / "server" / "web").glob(pattern):
            assert akin.send("GET", f"/dashboard/{path.name}").content == path.read_bytes()
    assert "no file" in akin.refused(404, "GET", "/dashboard/embed.cmake")


@pytest.mark.heavy
def test_the_console_keeps_ids_whole_and_payloads_as_text(akin, browser):
    akin.put("/collections/songs", {"vectors": {"size": 2, "distance": "Dot"}})
    point = {"id": 2**64 - 1, "vector": [1, 0], "payload": {"title": MARKUP, "n": [2**53 + 1, {}]}}
    browser.open(akin.url + "/dashboard")
    browser.click("#console-method option:nth-child(3)")
    browser.fill("#console-body", json.dumps({"points": [point]}))
    browser.fill("#console-path", "/collections/songs/points" + ENTER)
    browser.wait_for("#console-status", "200")
    browser.wait_for("#collections td.number", "^1$")

    browser.click("#console-method option:nth-child(2)")
    browser.fill("#console-body", '{"with_payload": true}')
    browser.fill("#console-path", "/collections/songs/points/query" + ENTER)
    reply = json.loads(browser.wait_for("#console-reply", "title"))
    (shown,) = reply["result"]["points"]
    assert (shown["id"], shown["payload"]) == (point["id"], point["payload"])
    assert browser.texts("#console-reply *") == []
    assert browser.run("return document.title") == "akin"

    browser.fill("#console-path", "/collections/absent/points/query" + ENTER)
    browser.wait_for("#console-status.alarm", "404")
    loaded = browser.run("return performance.getEntriesByType('resource').map(e => e.name)")
    assert all(url.startswith(akin.url + "/") for url in loaded)


@pytest.mark.heavy
def test_a_click_on_a_chord_finds_similar_shapes(akin, browser):
    browser.open(akin.url + "/dashboard")
    browser.wait_for("#make-guitar")
    akin.put("/voicings/uke", {"instrument": "ukulele"})
    browser.wait_for("#chord-note", "of Cmaj7")
    browser.fill("#chord-words", "wistful F#m no barre" + ENTER)
    assert "wistful" in browser.wait_for("#chord-note", "of F#m, barre=false")
    assert browser.texts(".voicing:first-child svg text")[0] == "F#m"
    assert len(browser.texts(".voicing:first-child svg circle")) == 4

    browser.click(".voicing")
    browser.wait_for("#chord-note", "like 2-1-2-0")
    similar = akin.get("/voicings/uke/search?like=2120&limit=8")["voicings"]
    assert browser.texts(".voicing svg + span") == [v["diagram"] for v in similar]

    browser.fill("#chord-words", "Am F C G7" + ENTER)
    browser.wait_for("#chord-note", "of Am F C G7")
    played = akin.post("/voicings/uke/progression", {"chords": "Am F C G7"})["voicings"]
    assert browser.texts(".voicing svg + span") == [v["diagram"] for v in played]
    tops = browser.run("return [...document.querySelectorAll('.voicing')].map(v => v.offsetTop)")
    assert len(set(tops)) == 1
    for number, voicing in enumerate(played, 1):
        drawn = browser.texts(f".voicing:nth-child({number}) svg text")
        assert {str(finger) for finger in voicing["fingering"] if finger} <= set(drawn[1:])

    browser.fill("#chord-words", "<b>H7</b>" + ENTER)
    browser.wait_for("#chord-note.alarm", "<b>H7</b>")


@pytest.mark.heavy
def test_it_asks_for_the_key_and_then_charts_the_load(start_akin, browser):
    akin = start_akin("--backend", "cpu", env={"AKIN_API_KEY": KEY})
    headers = {"api-key": KEY}
    akin.put("/voicings/uke", {"instrument": "ukulele"}, headers=headers)
    browser.open(akin.url + "/dashboard")
    browser.wait_for("#key-note", "needs a key")
    browser.fill("#key", "another" + ENTER)
    browser.wait_for("#key-note", "wrong")
    assert browser.texts("#collections tr") == []
    browser.fill("#key", KEY + ENTER)
    browser.wait_for("#health", "^ok$")
    browser.wait_for("#collections td", "8,554")

    # An idle daemon charts nothing, although the page itself keeps asking.
    browser.wait_for(".voicing")
    browser.wait_for(".legend span", "^requests 0/s")
    busy = [r"requests [\d.,]*[1-9]", r"median [\d.]+ m?s", r"CPU [\d.,]*[1-9]", r"host \d+ MiB"]
    for _ in range(5000):
        akin.get("/voicings/uke/search?like=0003", headers=headers)
        legend = " ".join(browser.texts(".legend span"))
        if all(re.search(pattern, legend) for pattern in busy):
            break
    else:
        pytest.fail(f"the charts show no load: {legend}")

    browser.click("#forget-key")
    browser.wait_for("#key-note", "needs a key")
    browser.fill("#key", KEY + ENTER)
    browser.wait_for("#health", "^ok$")
    akin.stop()
    browser.wait_for("#health", "no answer")


@pytest.mark.heavy
def test_collections_show_their_indexes(akin, browser):
    path = akin.load("rows", np.random.default_rng(0).normal(size=(300, 8)), "Euclid")
    akin.put(f"{path}/vector-index?wait=true", {"type": "ivf_flat"})
    browser.open(akin.url + "/dashboard")
    browser.wait_for("#collections td", "^ivf_flat, ready$")

    # A real training may end between two readings, so this hands the table one that has not.
    script = """const [collections] = arguments;
        return import("/dashboard/collections.js").then(table => {
            table.showCollections(collections);
            const bar = document.querySelector("#collections progress");
            return [bar.value, bar.parentElement.textContent];
        })"""
    rows = akin.get("/stats")["collections"]["rows"]
    rows["indexes"][""] |= {"state": "training", "progress": 0.25}
    assert browser.run(script, {"rows": rows}) == [0.25, "ivf_flat, training 25%"]


def open_page(browser, akin, kind, name):
    """By its link, as a user gets there."""
    browser.open(akin.url + "/dashboard")
    browser.wait_for(f"#{kind} a", f"^{re.escape(name)}$")
    browser.click(f"#{kind} a[href='#/{kind}/{quote(name, safe='')}']")
    assert browser.wait_for("h2.name") == name


def column(browser, number, table="#points"):
    return browser.texts(f"{table} tbody td:nth-child({number})")


@pytest.mark.heavy
def test_a_problem_is_shown_until_it_is_gone(start_akin, browser):
    akin = start_akin()
    akin.load("spoilt", np.eye(3), "Dot")
    akin.stop()
    for path in (akin.data / "collections").rglob("*"):
        if path.is_file():
            path.write_bytes(b"not what was stored" * 100)
    akin.start()
    browser.open(akin.url + "/dashboard")
    assert [browser.wait_for("#problems p", "spoilt")] == akin.get("/health")["problems"]
    akin.delete("/collections/spoilt")
    browser.wait_for("#problems", "^$")


@pytest.mark.heavy
def test_without_a_gpu_it_says_so_plainly(start_akin, browser):
    akin = start_akin(env={"CUDA_VISIBLE_DEVICES": ""})
    browser.open(akin.url + "/dashboard")
    summary = browser.wait_for("#summary", "in the queue").split(" · ")[0]
    assert summary in ("On the CPU: there is no GPU", "On the CPU: this build has no GPU support")
    assert browser.texts("#health") == ["ok"]
    assert browser.texts(".gpu") == []


@pytest.mark.heavy
def test_points_keep_their_ids_and_text_through_pages_filters_and_clicks(akin, browser):
    name, ids = "50% &amp; #1", [2**64 - 40 + n for n in range(40)]
    path = f"/collections/{quote(name, safe='')}"
    vectors = {"line": {"size": 1, "distance": "Euclid"}, "sign": {"size": 1, "distance": "Dot"}}
    akin.put(path, {"vectors": vectors})
    kinds = [MARKUP, "salt and pepper"]
    points = [
        {
            "id": id,
            "vector": {"line": [1.1**n], "sign": [-n]},
            "payload": {"<b>kind</b>": kinds[n % 2], "more": {"n": 2**53 + n}},
        }
        for n, id in enumerate(ids)
    ]
    akin.put(f"{path}/points", {"points": points})
    open_page(browser, akin, "collections", name)
    browser.wait_for("#points-note", "1 to 15 of 40")
    browser.click("#points-next")
    browser.wait_for("#points-note", "16 to 30 of 40")
    assert browser.texts("#points th") == ["id", '"<b>kind</b>"', "more.n"]
    assert column(browser, 1) == [str(id) for id in ids[15:30]]
    assert column(browser, 2)[1] == MARKUP
    assert column(browser, 3) == [str(2**53 + n) for n in range(15, 30)]

    browser.click("#points tbody tr:nth-child(2) button")
    browser.wait_for("#points-note", f"Point {ids[16]},")
    similar = akin.post(f"{path}/points/query", {"query": ids[16], "using": "line", "limit": 14})
    assert column(browser, 1) == [str(p["id"]) for p in [points[16], *similar["points"]]]
    assert column(browser, 2)[:2] == ["", f"{1.1**16 - 1.1**15:.4g}"]
    browser.click("#points-all")
    browser.wait_for("#points-note", "16 to 30 of 40")

    browser.wait_for("#projection-note", "^40 points.*100%")
    assert sorted(browser.texts("#colour-legend .key")) == kinds
    for line, wanted in [
        (f'"<b>kind</b>" = "salt and pepper" and more.n < {2**53 + 5}', [1, 3]),
        (f"more.n={2**53 + 1}", [1]),
        (f'"<b>kind</b>" ~ Script and more.n != {2**53} AND more.n <= {2**53 + 6}', [2, 4, 6]),
        (json.dumps({"must": {"has_id": ids[-2:]}}), [38, 39]),
    ]:
        browser.fill("#filter", line + ENTER)
        browser.wait_for("#projection-note", f"^{len(wanted)} point")
        browser.wait_for("#points-note", f"of {len(wanted)} point")
        assert column(browser, 1) == [str(ids[n]) for n in wanted]
    browser.click("#using option[value=sign]")
    browser.wait_for("#projection-note", "^2 points")
    browser.click("#projection circle")
    browser.wait_for("#points-note", f"Point {ids[38]},.*dot product")
    assert column(browser, 2) == ["", str(38 * 39)]

    browser.fill("#filter", "<i>nonsense" + ENTER)
    browser.wait_for("#filter-note.alarm", "<i>nonsense")
    assert (
        browser.run("return document.querySelectorAll('main :is(b, i, img, script)').length") == 0
    )
    browser.open(akin.url + "/dashboard#/collections/absent")
    browser.wait_for("#collection-note.alarm", "absent")


@pytest.mark.heavy
@pytest.mark.parametrize("distance", ["Euclid", "Leaf"])
def test_the_projection_is_that_of_a_singular_value_decomposition(akin, browser, distance):
    rng = np.random.default_rng(0)
    kind = rng.choice(3, 200, p=[0.5, 0.3, 0.2])
    if distance == "Leaf":
        rows = np.where(rng.random((200, 20)) < 0.8, kind[:, None], rng.integers(0, 9, (200, 20)))
        matrix = np.eye(9)[rows].reshape(200, -1)
    else:
        rows = matrix = 1000 + rng.normal(size=(200, 5)) * [1, 9, 1, 4, 2]
    path = akin.load(distance, rows, distance)
    labels = "".join(f'{{"kind": {k}, "n": {n}}}\n' for n, k in enumerate(kind))
    headers = {"Content-Type": "application/x-ndjson"}
    akin.post(f"{path}/points/import?mode=merge", labels, headers=headers)
    open_page(browser, akin, "collections", distance)

    left, sizes, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    share = (sizes[:2] ** 2).sum() / (sizes**2).sum()
    browser.wait_for("#projection-note", f"^200 points.* {share:.0%}")
    script = """return [...document.querySelectorAll("#projection circle")]
        .map(dot => arguments[0].map(name => dot.getAttribute(name)))"""
    drawn = np.array(browser.run(script, ["cx", "cy"]), float)
    drawn -= drawn.mean(axis=0)
    expected = left[:, :2] * sizes[:2]
    assert np.allclose(abs(drawn) / drawn.std(), abs(expected) / expected.std(), atol=0.01)

    colours = np.ravel(browser.run(script, ["fill"]))
    assert len(set(zip(kind, colours, strict=True))) == len(set(colours)) == 3
    browser.click("#colour-field option[value=n]")
    assert browser.texts("#colour-legend .key") == ["0199"]  # the ends of a ramp


@pytest.mark.heavy
def test_a_large_collection_is_sampled_throughout_and_can_be_indexed(akin, browser):
    path = akin.load("large", np.random.default_rng(0).normal(size=(5000, 4)), "Euclid")
    open_page(browser, akin, "collections", "large")
    browser.wait_for("#projection-note", "^2,000 of 5,000 points")
    drawn = [int(title) for title in browser.texts("#projection circle")]
    assert len(set(drawn)) == 2000
    assert np.bincount(np.array(drawn) // 1000).tolist() == [400] * 5

    assert browser.texts("#vectors td")[:4] == ["unnamed", "4", "Euclid", "exact"]
    browser.click("#vectors button")
    browser.wait_for("#vectors td", "ready")
    recall = akin.get(f"{path}/vector-index")["recall"]
    assert float(browser.texts("#vectors td")[3]) == pytest.approx(recall, abs=6e-4)


@pytest.mark.heavy
def test_a_file_is_previewed_before_it_is_stored(akin, browser, tmp_path):
    teas, prices = tmp_path / "teas.csv", tmp_path / "prices.csv.gz"
    teas.write_text(f"id;v0;v1;<b>name</b>\n{2**64 - 1};0,5;1;<i>Oolong</i>\n7;1;0;Sencha\n")
    browser.open(akin.url + "/dashboard")
    browser.click("#new-collection")
    browser.wait_for("#upload-file")
    browser.choose_file("#upload-file", teas)
    browser.wait_for("#upload-note", "^2 rows with vectors of 2")
    assert {"semicolon", "v0:v1", "<b>name</b>"} <= set(browser.texts("#upload-preview dd"))
    assert browser.texts("#upload-preview td")[:3] == [str(2**64 - 1), "0.5, 1", "<i>Oolong</i>"]
    assert not akin.get("/collections/teas/exists")["exists"]
    browser.click("#upload-store")
    browser.wait_for("#points-note", "of 2 points")
    assert browser.texts("h2.name") == ["teas"]

    prices.write_bytes(gzip.compress(b"id,price\n7,12\n"))
    browser.choose_file("#upload-file", prices)
    browser.wait_for("#upload-note.alarm")
    assert browser.texts("#upload-store:disabled")
    browser.click("#upload option[value=merge]")
    browser.wait_for("#upload-note", "^1 row without vectors")
    assert "price" not in akin.get("/collections/teas/points/7")["payload"]
    browser.click("#upload-store")
    browser.wait_for("#upload-note", "^Stored 1 row")
    browser.wait_for("#points td", "^12$")

    # The fault lies past what the preview reads.
    teas.write_text("v0,v1,text\n" + f"1,2,{'x' * 1000}\n" * 9000 + "1,two,x\n")
    browser.open(akin.url + "/dashboard#/new")
    browser.wait_for("#upload-name")
    browser.choose_file("#upload-file", teas)
    browser.wait_for("#upload-note", "in the first 8 MiB")
    browser.fill("#upload-name", "spoiled")
    browser.click("#upload-store")
    browser.wait_for("#upload-note.alarm", "line 9002.*Nothing was stored")
    assert not akin.get("/collections/spoiled/exists")["exists"]


@pytest.mark.heavy
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_place_field_peaks_where_its_spikes_were(akin, browser, dimensions):
    grid = np.stack(np.meshgrid(*[np.arange(5, 100, 10)] * dimensions), -1).reshape(-1, dimensions)
    place = [25, 75, 45][:dimensions]
    recording = {
        "position_bin_centers": grid,
        "position_std": 3,
        "position": grid,
        "position_time": np.arange(len(grid)) / 50,
        "electrodes": [
            {"mark_std": 24, "marks": [[80]] * 3, "positions": [place] * 3},
            {"mark_std": 24, "n_features": 1, "marks": [], "spike_times": []},
        ],
    }
    akin.put(f"/decoders/rat-{dimensions}", recording)
    open_page(browser, akin, "decoders", f"rat-{dimensions}")
    browser.wait_for("#occupancy figure")
    firing, silent = browser.texts("#place-fields figcaption")
    found = re.fullmatch(r"Electrode 0: 3 spikes peak ([\d.]+) Hz at (.*)", firing)
    samples = (1 + 2 * np.exp(-0.5 * (10 / 3) ** 2)) ** dimensions  # of 20 ms, with the neighbours'
    assert float(found[1]) == pytest.approx(3 * 50 / samples, abs=0.1)
    assert (found[2], silent) == (str(place)[1:-1], "Electrode 1: 0 spikes none")

    if dimensions == 1:
        outline = browser.run("return document.querySelector('#place-fields path').outerHTML")
        assert re.findall(r"L([\d.]+) 0L", outline) == [str(100 * 20 / 90)]
    else:
        script = """const map = document.querySelector("#place-fields canvas");
            return arguments[0].map(([x, y]) => map.getContext("2d")
                .getImageData(map.width * x / 100, map.height * (1 - y / 100), 1, 1).data[1])"""
        brightest = grid[np.argmax(browser.run(script, grid.tolist()))]
        assert brightest[:2].tolist() == place[:2]


@pytest.mark.heavy
def test_sparse_vectors_and_collections_with_none(akin, browser):
    akin.put("/collections/words", {"sparse_vectors": {"text": {}}})
    points = [
        {"id": n, "vector": {"text": {"indices": [n % 2], "values": [n + 1]}}} for n in range(4)
    ]
    akin.put("/collections/words/points", {"points": points})
    open_page(browser, akin, "collections", "words")
    browser.wait_for("#projection-note", "Only dense")
    browser.wait_for("#vectors td", "^sparse$")
    browser.wait_for("#points-note", "1 to 4 of 4")
    browser.click("#points tbody tr:nth-child(2) button")
    browser.wait_for("#points-note", "Point 1,")
    assert column(browser, 1) == ["1", "3"]

    akin.delete("/collections/words/vectors/text")
    open_page(browser, akin, "collections", "words")
    browser.wait_for("#points-note", "^1 to 4 of 4 points.$")


@pytest.mark.heavy
def test_a_cluster_shows_its_nodes_and_one_that_is_lost(akin, browser, start_cluster):
    cluster = start_cluster(shards=2, copies=1)
    browser.open(cluster.url + "/dashboard")
    browser.wait_for("#nodes tr", r"^n1\d+ready$")
    browser.wait_for("#nodes td", r"^n0 \(this\)$")
    cluster.nodes[1].stop()
    browser.wait_for("#nodes td.alarm", "down")
    browser.wait_for("#problems", "shard 1 of 2 is missing")
    browser.open(akin.url + "/dashboard")
    browser.wait_for("#health", "ok")
    assert browser.texts("#node-list") == []
