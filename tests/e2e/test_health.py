"""Health warnings, and the limits that the user sets."""

import json
from xml.etree import ElementTree

import pytest
from harness import wait_until

QUICK = "--kernels 'fp32,memory,pcie,peer_copy' --duration 3s"
SICK = [
    ({"pcie_width"}, {"readings": {"pcie_width": 8}}),
    ({"pcie_generation"}, {"readings": {"pcie_generation": 3}}),
    ({"nvlink_down", "nvlink_fewer"}, {"readings": {"nvlinks_up": 17}}),
    ({"nvlink_fewer"}, {"readings": {"nvlinks_up": 0}}),
    ({"no_peer_access"}, {"peer_access": False}),
    ({"power_limit"}, {"readings": {"power_limit_watts": 400}}),
    ({"hardware_slowdown"}, {"throttled": ["hardware_slowdown", "hardware_thermal"]}),
    ({"power_brake"}, {"throttled": ["hardware_slowdown", "power_brake"]}),
    ({"low_clock", "too_hot", "hotter_than_neighbours"}, {"readings": {"sm_clock_hertz": 345e6, "temperature_celsius": 88}}),
    ({"memory_too_hot"}, {"readings": {"memory_temperature_celsius": 97}}),
    ({"uncorrectable_ecc"}, {"readings": {"ecc_uncorrectable_errors_total": 3}}),
    ({"ecc_off"}, {"readings": {"ecc_enabled": 0}}),
    ({"slow_fp32", "slow_memory"}, {"speed": 0.5}),
    ({"slow_fp32", "slow_memory", "slow_pcie"}, {"speed": 0.2}),
    ({"vbios_differs"}, {"vbios": "96.00.01"}),
    (set(), {"readings": {"temperature_celsius": 60, "sm_clock_hertz": 800e6}, "throttled": ["power_cap"]}),
    (set(), {"readings": {"temperature_celsius": 62, "pcie_max_width": 8}}),
]
RISING = {
    "corrected_ecc": ("ecc_corrected_errors_total", 5, 500_000),
    "remapped_rows": ("remapped_rows_correctable", 1, 4),
    "pcie_replays": ("pcie_replays_total", 270, 700),
    "nvlink_errors": ("nvlink_crc_errors_total", 50, 1e6),
}


def codes(gpu):
    return {warning["code"] for warning in gpu["health_warnings"]}


def verdicts(report):
    return [gpu["reason_code"] or gpu["verdict"] for gpu in report["gpus"]]


def test_each_sign_gets_its_warning_in_every_report_and_changes_no_verdict(node):
    scenario = node.scenario(**{f"gpu{i}": scene for i, (_, scene) in enumerate(SICK)})
    report = node.json(f"burn-in --simulate {len(SICK)} {QUICK} --duration 5s {scenario} --html a.html --junit a.xml", 0)
    assert [codes(gpu) for gpu in report["gpus"]] == [expected for expected, _ in SICK]
    assert [gpu["ecc_mode"] for gpu in report["gpus"]].count("off") == 1 and all(gpu["vbios"] and gpu["part_number"] for gpu in report["gpus"])
    sentence = report["gpus"][0]["health_warnings"][0]["text"]
    assert "x8" in sentence and sentence in (node.folder / "a.html").read_text()
    assert sentence in ElementTree.parse(node.folder / "a.xml").getroot()[1].findtext("system-out")
    node.write_json("report.json", report)
    assert f"GPU 0: {sentence}" in [warning["text"] for warning in node.json("summarize report.json", 0)["warnings"]]
    assert len(node.json("summarize report.json --strict", 1)["outliers"][0]["failures"]) == len(SICK) - 2


@pytest.mark.parametrize(
    "scene",
    [{}, {"readings": {"nvlinks_up": 0}}, {"speed": 0.7}, {"readings": {"default_power_limit_watts": 72, "peak_fp32_operations_per_second": 150e12}}],
)
def test_a_healthy_card_gets_none(node, scene):
    assert node.json(f"burn-in --simulate 1 {QUICK} --duration 2s --strict {node.scenario(gpu0=scene)}", 0)["gpus"][0]["warnings"] == []


def test_counters_warn_only_when_they_rise_quickly(node):
    def count(step):
        return node.scenario(gpu0={"readings": {name: 1e7 + (rises[step] if step is not None else 0) for name, *rises in RISING.values()}})

    daemon = node.start(f"serve --simulate 1 --kernels rmsd {count(None)}")
    daemon.wait_for_verdict("pass")
    count(0)
    seen = daemon.wait_for(lambda status: status["gpus"][0]["telemetry"]["readings"]["pcie_replays_total"] > 1e7)["seconds"]
    assert codes(daemon.wait_for(lambda status: status["seconds"] > seen + 1.2)["gpus"][0]) == set()
    count(1)
    daemon.wait_for(lambda status: codes(status["gpus"][0]) == RISING.keys())
    assert daemon.scrape().sum("health_warning") == len(RISING)


def test_a_daemon_drops_a_warning_once_its_cause_is_mended(node):
    daemon = node.start(f"serve --simulate 1 --kernels rmsd --strict {node.scenario(gpu0={'readings': {'power_limit_watts': 400}})}")
    wait_until(lambda: daemon.scrape().sum("gpu_failed_reason", reason="below_spec"))
    node.scenario()
    assert codes(daemon.wait_for_verdict("pass")["gpus"][0]) == set()


def test_nvml_gives_the_links_the_ecc_mode_and_the_vbios(node):
    card = {"temperature": 40, "nvlinks": [1, 1, 0, 1], "recoveries_per_nvlink": 0, "ecc": 0, "vbios": "96.00"}
    node.use_fake_driver(gpus=[card])
    daemon = node.start("serve --kernels rmsd")
    gpu = daemon.wait_for(lambda status: status["gpus"] and codes(status["gpus"][0]))["gpus"][0]
    assert (codes(gpu), gpu["vbios"], gpu["ecc_mode"]) == ({"nvlink_down", "ecc_off"}, "96.00", "off")
    node.use_fake_driver(gpus=[card | {"recoveries_per_nvlink": 2}])
    assert "8 errors" in str(daemon.wait_for(lambda status: "nvlink_errors" in codes(status["gpus"][0])))


@pytest.mark.parametrize(
    ("scene", "message"),
    [({"sped": 1}, "did you mean 'speed'?"), ({"readings": {"pcie_widht": 8}}, "did you mean 'pcie_width'?"), ({"speed": 0}, "above 0")],
)
def test_a_scenario_that_means_nothing_is_refused(node, scene, message):
    assert message in node.run(f"burn-in --simulate 1 {node.scenario(gpu0=scene)}", 64).stderr


@pytest.mark.parametrize(
    ("limit", "scene", "figures"),
    [
        ("--at-least pcie_width=16", {"readings": {"pcie_width": 8}}, ("is 8", "at least 16")),
        ("--at-most temperature_celsius=80C", {"readings": {"temperature_celsius": 83}}, ("is 83", "at most 80")),
        ("--at-least fp32=60T,memory=1e12", {"speed": 0.9}, ("55.8 TOP/s", "60 TOP/s")),
        ("--at-least peer_copy=335GB/s", {"speed": 0.9}, ("333 GB/s", "335 GB/s")),
        ("--strict", {"readings": {"power_limit_watts": 400}}, ("400 W", "700 W")),
    ],
)
def test_a_missed_limit_fails_that_gpu_alone_now_or_afterwards(node, limit, scene, figures):
    cool = {"readings": {"temperature_celsius": 70}}
    line = f"burn-in --simulate 3 {QUICK} --duration 2s {node.scenario(gpu0=cool, gpu1=scene, gpu2=cool)}"
    node.write_json("plain.json", node.json(line, 0))
    report = node.json(f"{line} {limit}", 1)
    assert verdicts(report) == ["pass", "below_spec", "pass"] and all(figure in report["reason"] for figure in figures)
    (outlier,) = node.json(f"summarize plain.json {limit}", 1)["outliers"]
    assert (outlier["gpus"], outlier["reason"]) == ([1], report["reason"])


@pytest.mark.parametrize("limit", ["--at-most temperature_celsius=80", "--at-least gemm_bf16=1T", "--at-least peer_copy=1G"])
def test_a_limit_on_what_was_not_measured_is_inconclusive(node, limit):
    line = f"burn-in --simulate 1 {QUICK} --duration 1.5s"
    assert "wasn't measured" in node.json(f"{line} {limit}", 2)["reason"]
    node.write_json("plain.json", node.json(line, 0))
    node.run(f"summarize plain.json {limit}", 2)


def test_a_miss_stands_until_a_run_meets_the_limit(node):
    line = f"burn-in --simulate 1 --kernels rmsd --duration 1.5s {node.scenario(gpu0={'readings': {'pcie_width': 8}})}"
    node.run(f"{line} --at-least pcie_width=16", 1)
    assert node.json("status --simulate 1", 1)["reason_code"] == node.json(line, 1)["reason_code"] == "below_spec"
    node.scenario()
    node.run(f"{line} --fail-fast", 0)


def test_the_daemon_keeps_a_burn_ins_miss(node):
    flags = f"--simulate 1 --kernels fp32 {node.scenario()}"
    daemon = node.start(f"serve {flags}")
    daemon.wait_for_verdict("pass")
    node.run(f"burn-in {flags} --duration 2s --at-least fp32=70T", 1)
    assert daemon.status()["reason_code"] == "below_spec"
    node.run(f"burn-in {flags} --duration 2s --at-least fp32=50T", 0)
    daemon.wait_for_verdict("pass")


def test_a_baseline(node):
    line = f"burn-in --simulate 4 {QUICK} --duration 2s"
    good = node.json(line, 0)
    node.write_json("good.json", good)
    scenario = node.scenario(gpu1={"speed": 0.96}, gpu2={"speed": 0.93})
    node.write_json("new.json", node.json(f"{line} {scenario} --baseline good.json --baseline-tolerance 10%", 0))
    assert verdicts(node.json(f"{line} {scenario} --baseline good.json", 1)) == ["pass", "pass", "below_spec", "pass"]
    assert node.json("summarize new.json --baseline good.json", 1)["outliers"][0]["gpus"] == [2]

    node.write_json("other.json", json.loads(json.dumps(good).replace("Simulated GPU", "H200")))
    for command in (line, "summarize new.json"):
        assert "another model" in node.run(f"{command} --baseline other.json", 64).stderr
    assert "another model" in node.json("summarize new.json other.json --baseline other.json", 2)["outliers"][0]["reason"]
    node.write_json("bad.json", good | {"verdict": "fail"})
    assert "that passed" in node.run(f"{line} --baseline bad.json", 64).stderr


@pytest.mark.parametrize(("gpus", "code"), [(1, 0), (2, 1)])
def test_a_baseline_holds_for_links_and_not_within_one_card(node, gpus, code):
    line = f"burn-in --simulate {gpus} {QUICK} --duration 2s --loopback"
    good = node.json(line, 0)
    for link in good["links"]:
        link["kernels"]["peer_copy"]["bytes_per_second"] *= 1.1
    node.write_json("good.json", good)
    node.run(f"{line} --baseline good.json", code)


def test_a_model_is_held_to_how_it_is_built(node):
    cards = [
        ("H100 PCIe", {"nvlinks_up": 12}, set()),
        ("H100 NVL", {"nvlinks_up": 8}, {"nvlink_down"}),
        ("H100 80GB HBM3", {"nvlinks_up": 12}, {"nvlink_down"}),
        ("GB200", {"pcie_width": 1}, set()),
        ("GB300", {"pcie_width": 1}, {"pcie_width"}),
    ]
    scenes = {f"gpu{index}": {"model": f"NVIDIA {model}", "readings": readings} for index, (model, readings, _) in enumerate(cards)}
    daemon = node.start(f"burn-in --simulate 5 --kernels rmsd {node.scenario(**scenes)}")
    first = daemon.wait_for(lambda status: "pcie_width" in codes(status["gpus"][4]) and status["verdict"] == "pass")
    status = daemon.wait_for(lambda status: status["seconds"] > first["seconds"] + 2)
    assert [codes(gpu) for gpu in status["gpus"]] == [expected for _, _, expected in cards]


def test_lost_copies_between_cards_without_nvlink_point_at_the_iommu(node):
    scenes = {f"gpu{index}": {"readings": {"nvlinks": 0}} for index in range(4)}
    line = f"burn-in --simulate 4 --kernels rmsd,peer_copy --duration 3s {node.scenario(**scenes)} --inject fault=dropped,kernel=peer_copy"
    for gpu in node.json(line, 1)["gpus"]:
        assert gpu["verdict"] != "fail" and "IOMMU" in str(gpu["next_steps"])
