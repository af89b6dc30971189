import base64
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import ogive as og

LEVEL = "<script>console.error('ran')</script>"
COLUMN = "<img src=zone.png> $\\x{$"
BOOK = og.datasets.simulate_motor(8000)
BOOK[COLUMN] = np.where(BOOK["age"] < 30, LEVEL, np.where(BOOK["age"] < 50, "b", "<script>"))
COUNTS = og.GLM(f"claims ~ cred(`{COLUMN}`) + s(power)", family="poisson", exposure="exposure")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.pictures = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(dict(attributes)["src"].partition("base64,")[2]))
            self.pictures.append(" ".join(svg.itertext()))

    def handle_data(self, data):
        self.text.append(data.strip())


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    flat = og.GLM("claims ~ 1", family="poisson", exposure="exposure").fit(BOOK[:5000])
    field = {"flat": flat, "<b>rated": COUNTS.fit(BOOK[:5000])}
    return og.report(field, BOOK[5000:], tmp_path_factory.mktemp("report") / "report.html"), field


def test_a_comparison_opens_with_its_verdict_and_gives_the_scores(comparison):
    path, field = comparison
    text = [line for line in Page(path.read_text("utf-8")).text if line and "{" not in line]
    assert text[2] == "Use <b>rated."
    assert f"{-field['flat'].score(BOOK[5000:]):.5f}" in text
    headings = ["Scores", "Calibration and tails", "Actual against expected", "Lift", "Relativities", "Credibility"]
    assert {*headings, "Uncertainty", "To repeat this run"} <= set(text)


def test_a_browser_makes_no_request_logs_no_error_and_shows_markup_as_text(comparison, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        (pytest.fail if os.environ.get("OGIVE_REQUIRE_BROWSER") else pytest.skip)("needs Chromium")

    def visit(path):
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
        flags += " disable-sync enable-logging=stderr dump-dom" + " no-sandbox" * (os.geteuid() == 0)
        files = [f"--user-data-dir={tmp_path / path.stem}", f"--log-net-log={tmp_path / 'net.json'}"]
        command = [browser, *(f"--{flag}" for flag in flags.split()), *files, path.as_uri()]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
        events = [event.get("params", {}) for event in json.loads((tmp_path / "net.json").read_text())["events"]]
        # The browser's own requests come from no page.
        asked = [event["url"] for event in events if event.get("initiator") in ("null", "file://") and "url" in event]
        return Page(done.stdout), asked, re.findall(r":CONSOLE.*", done.stderr)

    page, asked, logged = visit(comparison[0])
    assert (asked, logged) == ([], [])
    assert {LEVEL, "<script>"} <= set(page.text)
    assert not {"script", "b"} & page.tags
    assert any("<script>" in picture and COLUMN in picture for picture in page.pictures)

    # The same checks do catch a page that misbehaves.
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/a.css"
        (tmp_path / "bad.html").write_text(f"<link rel=stylesheet href={address}>{LEVEL}")
        _, asked, logged = visit(tmp_path / "bad.html")
        server.shutdown()
    assert address in asked
    assert any("ran" in line for line in logged)


def test_credibility_forecasts_and_tariffs_have_reports(tmp_path):
    def text(*arguments, **options):
        return " ".join(Page(og.report(*arguments, tmp_path / "r.html", **options).read_text("utf-8")).text)

    houses = og.datasets.simulate_houses()
    model = og.Credibility("price ~ block").fit(houses)
    assert f"The collective mean is {model.collective_:,.6g}" in text(model, houses)
    series = pd.Series(np.random.default_rng(0).normal(50, 1, 300), pd.date_range("2020-01-01", periods=300), name="y")
    assert "At 2020-10-29, y is expected to be" in text(og.Autoregression().fit(series), series, horizon=3)
    tariff = og.Tariff(COUNTS.fit(BOOK), og.GLM("amount ~ age", family="gamma").fit(og.datasets.simulate_claims(900)))
    assert f"expected to cost {tariff.predict(BOOK, limit=9000).sum():,.0f}" in text(
        tariff, BOOK, limit=9000, by=COLUMN
    )


def test_a_notebook_shows_models_summaries_and_distributions():
    model = COUNTS.fit(BOOK)
    for html in (model._repr_mimebundle_()["text/html"], model.summary()._repr_html_()):
        assert "script" not in Page(html).tags
        assert "Intercept" in Page(html).text
    assert "12.5" in " ".join(Page(og.Gamma([12.5, 3], 1)._repr_html_()).text)
