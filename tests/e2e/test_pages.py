"""The HTML report and the live page, in a real browser, and JUnit."""

import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

READINGS = {"readings": {"temperature_celsius": 61, "power_watts": 300, "power_limit_watts": 700}}
FAULTY = "--inject fault=bitflip,gpu=3,sm=17,rate=0.05"


def browse(node, url):
    """The page as Chromium built it. Its screenshot is left in the test's folder."""
    command = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    command += ["--disable-component-update", "--disable-sync", f"--user-data-dir={node.folder}/browser", "--enable-logging=stderr"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += ["--window-size=1200,1600", f"--screenshot={node.folder}/page.png", "--dump-dom", url]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    # The page's policy forbids every load, so an attempt would show here.
    assert "default-src 'none'" in result.stdout and "CONSOLE" not in result.stderr
    assert not re.search(r"https?://|<script", result.stdout)
    assert (node.folder / "page.png").stat().st_size > 20_000
    return result.stdout


def check(page, faulty):
    assert f'<h1 class="{"fail" if faulty else "pass"}">' in page and "SIMULATED" in page
    assert re.findall(r'class="suspect"[^>]*>(\d+)<', page) == (["17"] if faulty else [])
    assert page.count('title="SM ') == 8 * 24 and page.count("<polyline") == 8 * 2
    assert re.findall(r'open=""><summary>(GPU \d: \w+)', page) == ["GPU 3: fail" if faulty else "GPU 0: pass"]
    assert ("follows SM 17" in page) == faulty and "Only 2 of" in page and "Failure rate by launch shape" in page


def flags(node, faulty):
    scenario = node.scenario(**{f"gpu{i}": READINGS for i in range(8)})
    return f"--simulate 8 --kernels rmsd,stencil {scenario} {FAULTY if faulty else ''}"


@pytest.mark.parametrize("faulty", [False, True])
def test_the_report(node, faulty):
    node.run(f"burn-in {flags(node, faulty)} --duration 3s --html report.html --junit report.xml", int(faulty))
    check(browse(node, f"file://{node.folder}/report.html"), faulty)
    suites = ElementTree.parse(node.folder / "report.xml").getroot()
    assert [int(suite.get("failures")) for suite in suites] == ([1, 0, 0, 0, 3, 0, 0, 0, 0] if faulty else [0] * 9)
    assert len(suites.findall(".//testcase")) == 1 + 8 * 3


@pytest.mark.parametrize("faulty", [False, True])
def test_the_live_page(node, faulty):
    daemon = node.start(f"serve {flags(node, faulty)}")
    daemon.wait_for(lambda status: status["seconds"] > 3)
    check(browse(node, f"http://127.0.0.1:{daemon.port}/"), faulty)


def test_the_figure_beside_the_dashed_line_is_the_limit(node):
    scenario = node.scenario(gpu0={"readings": READINGS["readings"] | {"power_watts": 707}})
    node.run(f"burn-in --simulate 1 --kernels rmsd {scenario} --duration 3s --html report.html", 0)
    chart = re.search(r"aria-label='Power.*?</svg>", (node.folder / "report.html").read_text())[0]
    dashed = re.search(r"<path d='([^']+)'[^>]* stroke-dasharray", chart)[1]
    assert dict(re.findall(r"<path d='([^']+)'[^>]*><text[^>]*>(\d+)<", chart))[dashed] == "700"


def test_junit_lets_no_inconclusive_run_through(node):
    node.run(f"burn-in --simulate 1 --junit report.xml {node.scenario(gpu0={'start_error': '<no & no>'})}", 2)
    errors = ElementTree.parse(node.folder / "report.xml").findall(".//error")
    assert "<no & no>" in errors[0].get("message")
