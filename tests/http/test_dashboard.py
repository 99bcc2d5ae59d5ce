"""The dashboard: its files, and the page itself in headless Chromium."""

import json
import re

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

    browser.click("#collections button")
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
