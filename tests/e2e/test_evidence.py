"""Incidents, diagnosis, replay, sweep and selftest."""

import json
import os
import signal
import subprocess

import pytest
from harness import is_alive, wait_until

SIM = "--simulate 2 --kernels rmsd --seed 1"


@pytest.fixture
def incident(node):
    report = node.json(f"burn-in {SIM} --duration 2s --inject fault=stuck,gpu=1,sm=17,rate=0.02", 1)
    return report["gpus"][1]["incidents"][0]


def test_an_incident_says_what_where_and_on_which_card(incident):
    assert (incident["kind"], incident["kernel"], incident["sms"]) == ("mismatch", "rmsd", [17])
    assert incident["seed"].startswith("0x") and incident["launch"]["grid"] > 0
    assert incident["card"]["serial"] == "SIM000001" and all(incident["versions"][part] for part in ("gpusoak", "build", "cuda", "driver"))
    mismatch = incident["mismatch"]
    (word,) = mismatch["wrong_words"]
    assert int(word["expected"], 16) ^ int(word["actual"], 16) == int(word["xor_mask"], 16) == 8
    assert mismatch["flipped_bits"] == [int(bit == 3) for bit in range(32)] and not mismatch["unwritten"]
    assert (incident["diagnosis"]["follows"], incident["diagnosis"]["suspect_sms"]) == ("sm", [17])
    assert incident["second_opinions"] == {"asked": 1, "answered": 1, "same_wrong_bits": 0}


@pytest.mark.parametrize(("fault", "follows"), [("bitflip,rate=0.1", "whole_gpu"), ("stuck", "address")])
def test_a_fault_on_no_one_sm_blames_none(node, fault, follows):
    gpu = node.json(f"burn-in {SIM} --duration 2s --inject gpu=0,fault={fault}", 1)["gpus"][0]
    assert (gpu["incidents"][0]["diagnosis"]["follows"], gpu["suspect_sms"]) == (follows, [])


def test_only_failing_sms_are_exported_and_the_failing_check_gets_more_time(node):
    daemon = node.start("serve --simulate 1 --kernels ssd,stencil --inject fault=dropped,kernel=stencil,sm=5,rate=0.1")
    status = daemon.wait_for(lambda s: s["seconds"] > 3 and s["gpus"][0]["phase"] == "diagnosis")
    assert status["gpus"][0]["incidents"][0]["mismatch"]["unwritten"]
    scrape = daemon.scrape()
    assert [labels["sm"] for name, labels, _ in scrape.samples if name == "sm_failures_total"] == ["5"]
    assert scrape.sum("sms_covered") == 24


def test_logs_and_state_stay_small_when_every_trial_fails(node):
    result = node.run("burn-in --simulate 1 --kernels rmsd,ssd,stencil --duration 4s --inject fault=nan --json", 1)
    gpu = json.loads(result.stdout)["gpus"][0]
    assert gpu["failures"] == gpu["trials"] and gpu["incident_count"] > len(gpu["incidents"]) == 24
    assert len(result.stderr.splitlines()) < 20 and (node.state / "simulated.db").stat().st_size < 256 << 10


def test_replay_by_id_and_from_a_file_elsewhere(node, incident):
    assert node.run(f"replay {incident['id']} --simulate 2 --trials 300", 0).stdout.startswith("NOT REPRODUCED [SIMULATED]: 0 of 300")
    (node.folder / "incident.json").write_text("\ufeff" + node.run(f"export {incident['id']}", 0).stdout)
    node.state = node.folder / "elsewhere"
    again = node.json("replay incident.json --simulate 1 --seed 1 --trials 2000 --inject fault=bitflip,rate=0.1", 1)
    assert (again["trials"], again["seed"], again["launch"]) == (2000, incident["seed"], incident["launch"])
    assert 0.07 < again["lower_bound"] < again["failure_ratio"] < again["upper_bound"] < 0.13


def test_replay_explains_bad_files(node, incident):
    cases = {
        "{": "isn't an incident",
        "[1]": "isn't an incident",
        '{"id":' + "[" * 100_000 + "]" * 100_000 + "}": "nested over 32 levels",
        "{}": "no id",
        json.dumps({**incident, "launch": "big"}): "isn't an incident",
        json.dumps({**incident, "seed": "soon"}): "the seed",
        json.dumps({**incident, "kernel": "gone"}): "no kernel 'gone'",
        json.dumps({**incident, "kind": "bad luck"}): "isn't an incident",
        json.dumps({**incident, "versions": {"build": "other"}, "seed": "0x5"}): "incompatible build",
        " " * 300_000: "larger than",
    }
    for content, message in cases.items():
        (node.folder / "bad.json").write_text(content)
        assert message in node.run("replay bad.json --simulate 1", 64).stderr
    assert f"did you mean '{incident['id']}'" in node.run(f"replay {incident['id'][:-1]}", 64).stderr

    absurd = node.write_json("absurd.json", {**incident, "extent": 2**32 - 1, "launch": {"grid": 2**32 - 1, "block": 0}})
    assert "can't take the recorded launch" in node.run(f"replay {absurd} --simulate 1 --trials 5", 0).stderr


def test_an_incident_of_another_build_is_replayed_if_its_kernel_gives_the_same_results(node, incident):
    older = node.write_json("older.json", {**incident, "versions": {"build": "other"}})
    assert "another build" in node.run(f"replay {older} --simulate 1 --trials 5", 0).stderr


@pytest.mark.parametrize("event", ["signal", "job", "killed worker"])
def test_an_experiment_ends_with_its_worker_gone(node, incident, event):
    line = f"replay {incident['id']} --simulate 1 --trials 1000000000 {node.scenario()}"
    replay = subprocess.Popen([node.binary, *node.arguments(line)], stderr=subprocess.PIPE, text=True)
    node.cleanup.callback(replay.kill)
    worker = int(wait_until(lambda: subprocess.run(["pgrep", "-P", str(replay.pid), "gpusoak-worker"], capture_output=True).stdout))
    if event == "signal":
        replay.terminate()
    elif event == "job":
        node.scenario(gpu0={"processes": ["python"]})
    else:
        os.kill(worker, signal.SIGKILL)
    assert {"signal": "interrupted", "job": "another process", "killed worker": "was killed"}[event] in replay.communicate(timeout=20)[1]
    assert replay.returncode == 2 and not is_alive(worker)


def test_sweep_measures_each_launch(node):
    clean = node.json("sweep rmsd --simulate 1 --trials 50", 0)
    assert len(clean["cells"]) > 10 and all(cell["trials"] == 50 and 0 == cell["lower_bound"] < cell["upper_bound"] for cell in clean["cells"])
    assert (clean["needs"], clean["smallest_failing"]) == ([], None)
    text = node.run("sweep rmsd --simulate 1 --trials 50 --inject fault=nan --html map.html", 1).stdout
    assert "smallest failing launch: 1 x 1 threads" in text
    assert (node.folder / "map.html").read_text().count(">1 in 1<") == len(clean["cells"])


def test_selftest_catches_every_planted_fault(node):
    report, listed = node.json("selftest --simulate 1", 0), node.json("list --simulate 1", 0)
    assert len(report["results"]) == 4 * (len(listed["kernels"]) - len(listed["gpus"][0]["not_applicable"]))
    assert all(result["caught"] == result["planted"] > 0 for result in report["results"])


def test_the_counts_for_each_sm_outlive_workers_and_the_daemon(node):
    line = "serve --simulate 1 --kernels mma_bf16"
    daemon = node.start(f"{line} --inject fault=bitflip,sm=17,rate=0.01")
    daemon.wait_for(lambda status: status["gpus"][0]["suspect_sms"] == [17], 60)
    daemon.finish(signal.SIGKILL)

    # One failure of a new worker says nothing by itself, and must not replace what is known.
    daemon = node.start(f"{line} --inject fault=bitflip,sm=17,rate=0.002")
    before = daemon.wait_for(lambda status: status["gpus"])["gpus"][0]
    after = daemon.wait_for(lambda status: status["gpus"][0]["failures"] > before["failures"], 60)["gpus"][0]
    assert before["suspect_sms"] == after["suspect_sms"] == [17]
    assert after["wrong_tiles_by_sm"]["17"] > before["wrong_tiles_by_sm"]["17"] >= 3
    assert {incident["diagnosis"]["follows"] for incident in after["incidents"]} == {"sm"}
