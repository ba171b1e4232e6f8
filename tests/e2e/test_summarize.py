import copy
import json
import re

import pytest


@pytest.fixture
def fleet(node):
    """Writes reports, each a real one that a function may change."""
    real = node.json("burn-in --simulate 2 --kernels rmsd --duration 1s", 0)
    (node.folder / "reports").mkdir()

    def write(host, change=lambda report: None):
        report = {**copy.deepcopy(real), "host": f"{host}.example", "simulated": False}
        for gpu in report["gpus"]:
            gpu["kernels"][0]["operations_per_second"] = 100
        change(report)
        node.write_json(f"reports/{host}.json", report)

    for host in "abc":
        write(host)
    return write


def outliers(summary):
    return [(outlier["host"], outlier["reason_code"]) for outlier in summary["outliers"]]


def test_a_clean_fleet_passes(node, fleet):
    assert node.run("summarize reports --expect a,b,c", 0).stdout.splitlines() == [
        "PASS: 3 of 3 nodes passed, 0 failed, 0 inconclusive",
        "GPUs in these reports: 6",
        "GPU 0 of a passed with no exposure on record.",
    ]


def test_a_fleet_names_the_least_tried_gpu_that_passed(node, fleet):
    for host, exposures in {"a": (400, 300), "b": (500, 150), "c": (200, 600)}.items():
        fleet(host, lambda report: [gpu.update(exposure_seconds=seconds) for gpu, seconds in zip(report["gpus"], exposures)])
    fleet("z", lambda report: [gpu.update(verdict="fail", reason_code="xid", exposure_seconds=1) for gpu in report["gpus"]])
    assert node.json("summarize reports", 1)["least_tried"] == {"host": "b.example", "gpu": 1, "exposure_seconds": 150}
    assert "is GPU 1 of b.example, which was tried as hard as 2 minutes of training." in " ".join(node.run("summarize reports", 1).stdout.split())


def test_a_failure_is_named_first_and_outranks_the_rest(node, fleet):
    fleet("z", lambda report: report["gpus"][1].update(verdict="fail", reason_code="xid", reason="\x1b[2J"))
    summary = node.json("summarize reports --expect d", 1)
    assert outliers(summary) == [("z.example", "xid"), ("d", "missing")] and summary["outliers"][0]["gpus"] == [1]
    assert "\x1b" not in node.run("summarize reports", 1).stdout


@pytest.mark.parametrize("content", ["", '{"format": 1, "verdict": "pa', "[]", '{"format": 2}', '{"format": 1, "verdict": "pass"}'])
def test_a_broken_report_is_named_and_is_no_pass(node, fleet, content):
    (node.folder / "reports/d.json").write_text(content)
    summary = node.json("summarize reports --expect d", 2)
    assert outliers(summary) == [("d", "broken")] and "exception" not in str(summary)


@pytest.mark.parametrize("kind", ["levels deep", "values"])
def test_a_huge_report_is_named_as_broken(node, fleet, kind):
    deep = '{"format":' + "[" * 200_000 + "]" * 200_000 + "}"
    (node.folder / "reports/d.json").write_text(deep if kind == "levels deep" else "[" + "{}," * 5_000_000 + "{}]")
    (outlier,) = node.json("summarize reports", 2)["outliers"]
    assert outlier["reason_code"] == "broken" and outlier["reason"].endswith(kind)


def test_nothing_is_no_pass(node):
    (node.folder / "empty").mkdir()
    node.run("summarize empty", 2)
    assert outliers(node.json("summarize gone.json", 2)) == [("gone", "broken")]


def test_a_simulated_node_does_not_pass_among_real_ones(node, fleet):
    fleet("d", lambda report: report.update(simulated=True))
    assert outliers(node.json("summarize reports", 2)) == [("d.example", "simulated")]
    assert node.run("summarize reports/d.json", 0).stdout.startswith("PASS [SIMULATED]")


def test_odd_nodes_get_a_warning(node, fleet):
    fleet("few", lambda report: report["gpus"].pop())
    fleet("old", lambda report: report.update(driver="1.0"))
    fleet("slow", lambda report: report["gpus"][1]["kernels"][0].update(operations_per_second=85))
    assert [(warning["host"], warning["text"]) for warning in node.json("summarize reports", 0)["warnings"]] == [
        ("few.example", "has 1 GPU; most have 2 GPUs"),
        ("old.example", "has driver 1.0; most have driver simulated"),
        ("slow.example", "GPU 1 is slower than its model's median in rmsd (85%)"),
    ]


def test_a_copied_report_is_no_second_node(node, fleet):
    for host in "de":
        fleet(host, lambda report: report["gpus"][0].update(uuid="GPU-1"))
    fleet("f", lambda report: report.update(host="a.example", seed="0x1"))
    fleet("g", lambda report: report.update(host="b.example"))
    summary = node.json("summarize reports --expect d,e,f,g", 2)
    assert outliers(summary) == [("e", "duplicate"), ("g", "duplicate")]
    assert [warning["text"] for warning in summary["warnings"]] == [f"2 reports are from this host: reports/{a}.json, reports/{b}.json" for a, b in ("af", "bg")]


def test_old_short_and_narrow_reports_and_each_cards_warnings_are_named(node, fleet):
    for host in "abcde":
        fleet(host, lambda report: [gpu.update(memory_covered_bytes=2**33) for gpu in report["gpus"]])
    fleet("narrow", lambda report: None)
    for host, change in (("a", {"ended": "2019-01-01T00:00:00Z"}), ("b", {"seconds": 0.1})):
        node.write_json(f"reports/{host}.json", {**json.loads((node.folder / f"reports/{host}.json").read_text()), **change})
    warnings = node.json("summarize reports", 0)["warnings"]
    assert [(warning["host"][0], warning["text"].split()[0]) for warning in warnings] == [("a", "its"), ("b", "ran"), ("n", "covered")]
    fleet("hot", lambda report: report["gpus"][1].update(warnings=["throttled by power_brake"]))
    assert "GPU 1: throttled by power_brake" in node.run("summarize reports", 0).stdout


def test_a_failure_comes_with_its_serial_and_incident_on_the_page_too(node, fleet):
    incidents = [{"id": "old", "cleared": True}, {"id": "3f9a1c07be42", "cleared": False}]
    fleet("z", lambda report: report["gpus"][1].update(verdict="fail", reason="<script>", incidents=incidents))
    (failure,) = node.json("summarize reports --html fleet.html", 1)["outliers"][0]["failures"]
    assert (failure["serial"], failure["incident"]) == ("SIM000001", "3f9a1c07be42")
    page = (node.folder / "fleet.html").read_text()
    assert "SIM000001" in page and "3f9a1c07be42" in page and "<script>" not in page


def test_each_card_has_its_own_reason_with_its_sm_and_its_rate_over_all_trials(node):
    line = f"burn-in --simulate 4 --kernels fp32,peer_copy --duration 3s {node.scenario()}"
    node.write_json("good.json", node.json(line, 0))
    node.scenario(gpu0={"speed": 0.5})
    bad = node.json(f"{line} --inject fault=bitflip,gpu=2,kernel=fp32,sm=17,rate=0.2", 1)
    node.write_json("bad.json", bad)
    (outlier,) = node.json("summarize bad.json --baseline good.json", 1)["outliers"]
    assert [(finding["gpus"], finding["reason_code"]) for finding in outlier["findings"]] == [([0], "below_spec"), ([2], "mismatch")]
    check = bad["gpus"][2]["kernels"][0]
    assert re.fullmatch(f"fp32 was wrong in {check['failures']} of {check['trials']} trials, .* on SM 17", outlier["findings"][1]["text"])


def test_both_ends_of_a_corrupt_link_are_among_the_serial_numbers(node):
    node.write_json("a.json", node.json("burn-in --simulate 3 --kernels peer_copy --duration 2s --inject fault=bitflip,link=0-2", 1))
    (outlier,) = node.json("summarize a.json", 1)["outliers"]
    assert outlier["failures"] == [] and [card["serial"] for card in outlier["link_ends"]] == ["SIM000000", "SIM000002"]
    assert "a link of GPU 2  SIM000002" in node.run("summarize a.json", 1).stdout


def test_a_warning_is_printed_once(node, fleet):
    for host in "abcd":
        fleet(host, lambda report: [gpu.update(warnings=["ECC is off"]) for gpu in report["gpus"]])
    for host in "efgh":
        fleet(host, lambda report: report.update(host="same", seed=host))
    text = node.run("summarize reports", 0).stdout
    assert text.count("ECC is off") == text.count("from this host") == 1 and "4 nodes" in text


def test_host_ranges_are_expanded(node, fleet):
    summary = node.json("summarize reports --expect 'a, r[1-2]n[09-10,007]x,b'", 2)
    assert [host for host, _ in outliers(summary)] == [f"r{rack}n{number}x" for rack in (1, 2) for number in ("007", "09", "10")]
    for bad in ("n[1-", "n]", "n[[1]]", "n[3-1]", "n[a-b]", "n[]", "a,,b", "n[1-999999999]", "[1-999][1-999]"):
        assert "--expect" in node.run(f"summarize reports --expect '{bad}'", 64).stderr
