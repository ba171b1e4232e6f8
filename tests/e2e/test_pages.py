"""The HTML report and the live page, in a real browser, and JUnit."""

import json
import re
import shlex
import signal
import socket
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browser import NARROW, Browser
from harness import Process, wait_until

READINGS = {"readings": {"temperature_celsius": 61, "power_watts": 300}}
TWO_FAULTS = "--inject fault=bitflip,gpu=3,kernel=rmsd,sm=17,rate=0.1 --inject fault=bitflip,gpu=3,kernel=stencil,sm=5,rate=0.1"


@pytest.fixture(scope="module")
def browser():
    browser = Browser()
    yield browser
    browser.driver.quit()


def rows(browser):
    return [row.split("\t") for row in browser.texts(".overview tbody tr")]


def look_at(browser, node, name):
    """Wide and narrow, folded and unfolded."""
    browser.screenshot(node.folder / f"{name}.png")
    assert browser.too_wide() == []
    browser.resize(NARROW)
    browser.screenshot(node.folder / f"{name}-narrow.png")
    browser.unfold()
    assert browser.too_wide() == [] and browser.complaints() == []


def test_the_report_of_a_failure(node, browser):
    scenario = node.scenario(**{f"gpu{i}": READINGS for i in range(8)})
    line = f"burn-in --simulate 8 --kernels rmsd,stencil,fp32,peer_copy {scenario} {TWO_FAULTS} --duration 4s --html a.html --junit a.xml"
    gpu = node.json(line, 1)["gpus"][3]
    assert not re.search(r"https?://", (node.folder / "a.html").read_text())
    browser.open(f"file://{node.folder}/a.html")
    assert browser.texts("h1.fail") == ["FAIL [SIMULATED, INJECTED]: GPU 3 of 8: mismatch"]
    assert [row[1] for row in rows(browser)] == ["FAIL" if i == 3 else "pass" for i in range(8)]
    (attention,) = browser.texts(".attention")
    assert all(text in attention for text in ["follows SM 17", "follows SM 5", "first failed at", gpu["serial"]])
    (steps,) = browser.texts(".steps")
    assert all(text in steps for text in ["Drain the node", f"--gpus {gpu['uuid']}", f"replay {gpu['incidents'][0]['id']}"])
    kept = f"Incidents ({len(gpu['incidents'])} of {gpu['incident_count']}:" if gpu["incident_count"] > 24 else f"Incidents ({len(gpu['incidents'])})"
    assert kept in browser.texts("#evidence")[0] and not re.search("just now|this pass", browser.texts("main")[0])
    assert browser.texts(".sms .suspect") == ["5", "17"] and browser.red() and len(browser.texts(".matrix tbody tr")) == 8

    paper = browser.print_to(node.folder / "a.pdf")
    pages = paper.split("\f")[:-1]
    assert len(pages) <= 4 and all(text in " ".join(pages[0].split()) for text in ["follows SM 17", "follows SM 5", "first failed at", gpu["serial"]])
    assert "blamed: SM 5, 17" in paper and all(f"SIM00000{i}" in paper for i in range(8))
    assert browser.printed_style("h1", "color", "borderTopWidth") == ["rgb(0, 0, 0)", "6px"]
    assert browser.printed_style(".suspect", "color", "borderTopWidth") == ["rgb(0, 0, 0)", "4px"]
    assert len(browser.texts(".sms")) == 1
    look_at(browser, node, "failure")
    assert browser.bottom_of(".attention") < 800

    suites = ElementTree.parse(node.folder / "a.xml").getroot()
    assert [int(suite.get("failures")) for suite in suites] == [1, 0, 0, 0, 3, 0, 0, 0, 0, 0]
    assert len(suites.findall(".//testcase")) == 1 + 8 * 4 + 56


def test_a_corrupt_link_fits_a_phones_first_screen_and_inconclusive_fits_its_cell(node, browser):
    node.run("burn-in --simulate 8 --kernels rmsd,peer_copy --inject fault=bitflip,link=2-5 --duration 3s --html a.html", 1)
    browser.open(f"file://{node.folder}/a.html")
    look_at(browser, node, "link")
    assert "inconclusive" in browser.texts(".overview")[0] and browser.bottom_of(".attention") < 800
    assert all(serial in browser.print_to(node.folder / "link.pdf").partition("\f")[0] for serial in ("SIM000002", "SIM000005"))


def test_the_page_shows_exposure_by_pipe_and_a_failures_lane_and_operands(node, browser):
    line = "burn-in --simulate 1 --kernels approximate,fp32 --inject fault=bitflip,instruction=MUFU.EX2,sm=7 --duration 5s --html a.html"
    (gpu,) = node.json(line, 1)["gpus"]
    browser.open(f"file://{node.folder}/a.html")
    incident = gpu["incidents"][0]
    assert f"MUFU.EX2 was wrong on SM 7, first on lane {incident['lane']}, with the operands {incident['operands'][0]}" in browser.texts(".attention")[0]
    pipes = {row.split("\t")[0]: row.split("\t")[2].split(", ") for row in browser.texts(".pipes tbody tr")}
    assert pipes.keys() == {each["pipe"] for each in gpu["instructions"]} and next(iter(pipes.values()))[0] == gpu["least_tried_instruction"]
    look_at(browser, node, "instruction")


def test_the_timeline_has_tests_jobs_events_and_the_suspect_period_but_no_names_over_http(node, browser):
    daemon = node.start(f"serve --simulate 1 --kernels rmsd --hooks {node.scenario()}")
    daemon.wait_for_verdict("pass")
    node.run("pause --hold slurm-4711:alice", 0)
    node.run("resume --all", 0)
    node.scenario(gpu0={"inject": "fault=bitflip,sm=3", "xids": [92]})
    daemon.wait_for_verdict("fail")
    browser.open(f"http://127.0.0.1:{daemon.port}/")
    parts = ["tested", "job", "bad", "doubtful", "suspect-period"]
    wait_until(lambda: all(browser.value(f"document.querySelectorAll('.timeline .{part}').length") for part in parts))
    assert "job (private)" in daemon.get("/") and "alice" not in daemon.get("/")
    look_at(browser, node, "timeline")
    daemon.finish(signal.SIGTERM)
    node.run("status --html a.html", 1)
    assert all(text in (node.folder / "a.html").read_text() for text in ["job slurm-4711:alice", "tested at some time", "xid_92"])


def test_a_page_that_watches_a_burn_in_ends_with_its_result(node, browser):
    burn_in = node.start("burn-in --simulate 1 --kernels rmsd --duration 6s")
    browser.open(f"http://127.0.0.1:{burn_in.port}/")
    assert burn_in.finish()[0] == 0
    assert browser.texts("h1.pass") and rows(browser)[0][2] == "stopped" and "live" not in browser.texts("main")[0]
    browser.value("Date.now = (now => () => now() + 60000)(Date.now)")
    time.sleep(1.5)
    assert browser.texts("#stale") == []


def test_the_fleets_page(node, browser):
    runs = {"a": "", "b": "", "c": "", "slow": node.scenario(gpu1={"speed": 0.7}), "bad": "--inject fault=bitflip,gpu=1,kernel=fp32,sm=17,rate=0.1"}
    started = {
        host: node.cleanup.enter_context(Process(shlex.split(f"burn-in --simulate 2 --kernels fp32,peer_copy --duration 4s --json --node-name {host} {more}"), node.environment))
        for host, more in runs.items()
    }
    for host, burn_in in started.items():
        (node.folder / f"{host}.json").write_text(burn_in.finish()[1])
    node.run("summarize a.json b.json c.json slow.json bad.json --expect gone --html fleet.html", 1)
    browser.open(f"file://{node.folder}/fleet.html")
    text = browser.texts("main")[0]
    assert re.search(r"The runs ended .*20\d\d-", text) and "gpusoak export --bundle bad.tar.gz --gpus 1" in text and "on SM 17" in text
    assert browser.texts("h2")[:2] == ["Nodes that didn't pass", "Serial numbers for the vendor"]
    assert browser.texts(".speeds tbody tr")[0].startswith("slow\t") and "70% on GPU 1" in browser.texts(".speeds .inconclusive")
    assert "SIM000001" in browser.print_to(node.folder / "fleet.pdf").partition("\f")[0]
    look_at(browser, node, "fleet")


def recorded_status():
    """What a real daemon said of an H200 with capsules, whose power limit was 200 W. It walked no instructions."""
    status = json.loads((Path(__file__).parent / "h200_status.json").read_text())
    status["gpus"][0].update(instructions=[], exposure_seconds=None, least_tried_instruction=None, drain=False)
    status["drain"] = False
    return status


def shown(node, status, line):
    """The output of a command, to which a stand-in for the daemon gives this status."""
    path = node.state / "status.sock"
    node.state.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()

        def answer():
            with listener.accept()[0] as client:
                client.recv(4096)
                client.sendall(json.dumps(status).encode() + b"\n")

        threading.Thread(target=answer, daemon=True).start()
        return node.run(line, 0).stdout


def test_the_tables_fit_a_terminal_with_the_widest_figures(node):
    status = recorded_status()
    gpu = status["gpus"][0]
    gpu.update(max_power_watts=1400, max_temperature_celsius=100, state="unavailable", last_tested="2026-12-28T04:00:00Z")
    gpu["telemetry"]["readings"].update(nvlinks=18, nvlinks_up=18)
    gpu["readings_under_load"]["sm_clock_hertz"] = [1980e6] * 3
    next(check for check in gpu["kernels"] if check["kernel"] == "gemm_bf16")["operations_per_second"] = 1.55e15
    status["gpus"].append({**gpu, "gpu": 15, "verdict": "inconclusive"})
    text = shown(node, status, "status")
    assert max(map(len, text.splitlines())) <= 80, text
    assert re.search(r"^15 +inconclusive +not testing +23h\d\dm ago .* 132/132 +125.4 GiB$", text, re.M), text
    assert re.search(r"^15 +34.6 TOP/s +1.55 POP/s +1.56 TB/s +1980 MHz +5.0 x16 +18/18 +100 C +1400 W$", text, re.M), text


def test_the_report_of_a_real_card_that_passed_has_nothing_red(node, browser):
    shown(node, recorded_status(), "status --html a.html")
    text = shown(node, recorded_status(), "status")
    assert max(map(len, text.splitlines())) <= 80 and "ran 8 kernels with known bugs" in text
    browser.open(f"file://{node.folder}/a.html")
    assert len(browser.texts(".sms span")) == 132 and "power limit is 200 W" in browser.texts(".attention")[0]
    assert re.search(r"TOP/s\t-\t[\d.]+ TB/s\t\d+ MHz\t5.0 x16", browser.texts(".overview tbody tr")[0])
    assert "missing_barrier" in browser.texts("#bugs")[0] and "missing_barrier" not in browser.texts("#evidence")[0]
    assert re.search(r"Capsules that have not qualified.*capsule_flash_bwd\w+\t92\t1 in 1", browser.texts("#bugs")[0], re.S)
    browser.print_to(node.folder / "h200.pdf")
    look_at(browser, node, "h200")
    assert browser.red() == []


def test_the_live_page_shows_each_state_and_updates_in_place(node, browser):
    scenes = {f"gpu{i}": READINGS for i in range(4)}
    daemon = node.start(f"serve --simulate 4 --kernels rmsd --max-temperature 90C {node.scenario(**scenes)}")
    daemon.wait_for_verdict("pass")
    browser.open(f"http://127.0.0.1:{daemon.port}/")
    assert [row[1:3] for row in rows(browser)] == [["pass", "testing"]] * 4
    browser.value("[...document.querySelectorAll('details.gpu')].slice(1).forEach(details => details.open = true)")
    browser.value("window.kept = document.querySelectorAll('details.gpu')[2]")
    browser.value("kept.scrollIntoView()")
    top = browser.value("kept.getBoundingClientRect().top")

    node.run("pause --gpus 0 --hold maintenance", 0)
    node.scenario(**scenes | {"gpu1": {"processes": ["python"]}, "gpu3": {"readings": {"temperature_celsius": 95}}})
    wait_until(lambda: [row[2] for row in rows(browser)] == ["paused", "busy", "testing", "too hot"] and "ago" in rows(browser)[0][3])
    attention = "\n".join(browser.texts(".attention"))
    assert "paused by (private)" in attention and "too hot" in attention and "90 C" in attention
    assert browser.texts("h1.inconclusive") == ["PASS [SIMULATED]: all 4 GPUs passed; warnings for GPU 3"]
    assert browser.value("[...document.querySelectorAll('details.gpu')].map(details => details.open)") == [False, True, True, True]
    assert browser.value("kept.isConnected && scrollY > 0") and abs(browser.value("kept.getBoundingClientRect().top") - top) < 60
    look_at(browser, node, "live")


def test_the_live_page_says_when_it_is_stale(node, browser):
    daemon = node.start("serve --simulate 1 --kernels rmsd")
    daemon.wait_for_verdict("pass")
    browser.open(f"http://127.0.0.1:{daemon.port}/")
    assert browser.texts("#stale") == []
    daemon.popen.send_signal(signal.SIGSTOP)
    assert re.search(r"not answered for \d+ seconds", wait_until(lambda: browser.texts("#stale"))[0])
    browser.screenshot(node.folder / "stale.png")
    daemon.popen.send_signal(signal.SIGCONT)
    wait_until(lambda: not browser.texts("#stale") and "PASS" in browser.driver.title)
    daemon.finish(signal.SIGTERM)
    wait_until(lambda: browser.texts("#stale") and browser.driver.title.startswith("STALE"))


def test_the_figures_agree_after_a_restart_and_after_a_clear(node, browser):
    line = "serve --simulate 1 --kernels rmsd,stencil"
    daemon = node.start(f"{line} --inject fault=bitflip,kernel=rmsd,sm=17,rate=0.1")
    daemon.wait_for(lambda status: status["gpus"][0]["suspect_sms"])
    node.run("pause", 0)
    daemon.finish(signal.SIGTERM)

    daemon = node.start(f"{line} --inject fault=bitflip,kernel=rmsd,sm=17,rate=0.1")
    browser.open(f"http://127.0.0.1:{daemon.port}/")
    ((_, verdict, _, tested, _, failures, sms, *_),) = rows(browser)
    assert (verdict, sms, browser.texts(".suspect")) == ("FAIL", "-", ["17"]) and failures != "0" and tested != "never"
    assert "checks (2)" not in "".join(browser.texts(".shapes"))

    node.run("resume", 0)
    daemon.wait_for(lambda status: status["gpus"][0]["run_failures"])
    node.run("pause", 0)
    node.run("clear --gpus all", 0)
    browser.open(f"http://127.0.0.1:{daemon.port}/")
    assert rows(browser)[0][5] == "0" and browser.texts(".wrong, .suspect, .fault") == [] and browser.red() == []
    assert "no longer count" in browser.texts("#evidence")[0] and daemon.scrape().sum("sm_failures_total") > 0


def test_outside_text_stays_text(node, browser):
    hostile = "<script>document.title='x'</script>{body}\"'"
    node.run(f"burn-in --simulate 1 --html a.html {node.scenario(gpu0={'model': hostile, 'uuid': 'GPU-' + hostile, 'start_error': hostile})}", 2)
    browser.open(f"file://{node.folder}/a.html")
    assert browser.texts(".attention")[0].count(hostile) >= 3 and browser.value("document.scripts.length") == 1


def test_the_figure_beside_the_dashed_line_is_the_limit(node):
    scenario = node.scenario(gpu0={"readings": READINGS["readings"] | {"power_watts": 707}})
    node.run(f"burn-in --simulate 1 --kernels rmsd {scenario} --duration 2s --html report.html", 0)
    chart = re.search(r'aria-label="Power.*?</svg>', (node.folder / "report.html").read_text())[0]
    dashed = re.search(r'class="limit" d="([^"]+)"', chart)[1]
    assert dict(re.findall(r'class="grid" d="([^"]+)"/><text[^>]*>(\d+)<', chart))[dashed] == "700"


def test_junit_lets_no_inconclusive_run_through(node):
    node.run(f"burn-in --simulate 1 --junit report.xml {node.scenario(gpu0={'start_error': '<no & no>'})}", 2)
    errors = ElementTree.parse(node.folder / "report.xml").findall(".//error")
    assert "<no & no>" in errors[0].get("message")
