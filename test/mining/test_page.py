"""`cgs review` as a process, in Chromium."""

import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mining.fleet import LEFT, SIZE, Page, cgs
from playwright.sync_api import expect, sync_playwright

from cgs_perception.mining.records import SCHEMA

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)> & 'é'"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome on PATH")
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=flags)) as it,
    ):
        yield it


@contextmanager
def opened(browser, folder):
    words = [Path(sys.executable).with_name("cgs"), "review", folder, "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server, closing(browser.new_page()) as page:
        try:
            address, faults = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0], []
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda asked: asked.url.startswith(address) or faults.append(asked.url))
            page.goto(address)
            settle(page)
            yield page
            assert faults == []
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def test_a_review_by_keyboard(browser, mined):
    with opened(browser, mined) as page:
        press(page, "ArrowRight", "x", "ArrowRight", "x", "b")
        expect(page.locator("#message")).to_have_text("Drop or untick the ticked crops first")
        press(page, "d", "n")
        page.keyboard.type("big drum")
        press(page, "Enter", "b")
        assert Page(mined).groups() == [("big drum", 4), ("background", 5), ("open", 3), ("dropped", 2)]
        press(page, "u", "g", "j", "g", "m")
        assert Page(mined).groups() == [("open", 8), ("big drum", 4), ("dropped", 2)]
        press(page, "ArrowRight", "Enter")
        expect(page.locator("#viewer")).to_be_visible()


def test_a_review_by_mouse_in_which_names_and_paths_stay_text(browser, base, fleet, tmp_path):
    shutil.copytree(fleet / "monday", tmp_path / MARKUP)
    assert cgs("mine", tmp_path / MARKUP, "--output", tmp_path / "mined", "--model", base.path) == 0
    with opened(browser, tmp_path / "mined") as page:
        page.locator("#crops button").first.click()
        expect(page.locator("#caption")).to_contain_text(MARKUP)
        expect(page.locator("#frame img")).to_have_js_property("naturalWidth", SIZE[1])
        frame, box = (page.locator(each).bounding_box() for each in ("#frame img", "#box"))
        assert [box["x"] - frame["x"], box["y"] - frame["y"], box["width"]] == pytest.approx([*LEFT[:2], 90], abs=1)
        page.click("#frame")
        page.fill("#name", MARKUP)
        page.click("#save")
        settle(page)
        page.click("#background")
        expect(page.locator("#groups b")).to_have_text([MARKUP, "Not an obstacle"])
        page.click("#undo")
        expect(page.locator("#groups b")).to_have_text([MARKUP, "Open"])
        for tick in page.locator("#groups input").all():
            tick.check()
        page.click("#merge")
        expect(page.locator("#crops li")).to_have_count(7)
        page.locator("#crops input").first.check()
        page.click("#drop")
        expect(page.locator("#groups b")).to_have_text([MARKUP, "Dropped crops"])
        expect(page.locator("img[src=x]")).to_have_count(0)


def test_the_page_holds_one_screenful_of_100_000_crops(browser, mined):
    part, *others = sorted(mined.glob("parts/*"))
    for other in others:
        shutil.rmtree(other)
    rng, count = np.random.default_rng(0), 100_000
    kinds = rng.zipf(1.3, count) % 300
    embeddings = rng.normal(size=(300, 64))[kinds] + rng.normal(0, 0.4, (count, 64))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    table = pq.read_table(part / "records.parquet").take(np.zeros(count, int))
    columns = {name: table[name] for name in SCHEMA.names} | {
        "id": [f"{row:020x}" for row in range(count)],
        "recording": [f"drive {row // 50}" for row in range(count)],
        "embedding": list(embeddings.astype(np.float32)),
    }
    pq.write_table(pa.table(columns, SCHEMA), part / "records.parquet", row_group_size=128)
    start = time.perf_counter()
    with opened(browser, mined) as page:
        print(f"grouping and opening: {time.perf_counter() - start:.1f} s")
        for key in "]jbuk":
            start = time.perf_counter()
            press(page, key)
            print(f"key {key}: {time.perf_counter() - start:.2f} s")
            assert [page.locator(f"#{name} li").count() for name in ("groups", "crops")] == [50, 120]
        expect(page.locator("#counts")).to_contain_text("100,000 crops")
        expect(page.locator("#groups small").first).to_contain_text(f"{np.bincount(kinds).max():,} crops")
