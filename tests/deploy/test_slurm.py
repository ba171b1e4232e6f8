"""The Slurm scripts, under a real slurmctld and two slurmds."""

import contextlib
import json
import os
import shlex
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from harness import BINARY
from slurm_cluster import NODES, SCRIPTS, Cluster, missing_tools

pytestmark = [
    pytest.mark.skipif(os.geteuid() != 0, reason="needs root"),
    pytest.mark.skipif(bool(missing_tools()), reason=f"needs {missing_tools()}"),
]

SERVE = "serve --simulate 2 --kernels rmsd --duty 10% --idle-after 1s"
BURN_IN = f"--nodes=2 --gpus-per-node=2 {shlex.quote(str(SCRIPTS / 'burn-in.sbatch'))} --simulate 1 --kernels rmsd"
# With this setting, the periodic health check can't do the prolog's work for it.
ONLY_THE_PROLOG_DRAINS = "[[ $0 != */prolog ]] || GPUSOAK_DRAIN_REHEARSALS=yes"
FAILED_STATE = Path(__file__).parent.parent / "e2e/state_format_1.sql"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("slurm")) as started:
        started.wait_until_up()
        yield started


@pytest.fixture
def slurm(cluster, node):
    """The cluster, with `node` as its n1."""
    cluster.reset_settings(node.folder)
    yield cluster
    node.cleanup.close()
    cluster.tidy()


def describe_driver(node, minors):
    for slot, minor in enumerate(minors):
        card = node.folder / f"proc/gpus/0000:{slot + 1:02x}:00.0"
        card.mkdir(parents=True)
        (card / "information").write_text(f"Model: \t\t Card\nDevice Minor: \t {minor}\nGPU Excluded:\t No\n")


def start_daemon(node, flags=""):
    daemon = node.start(f"{SERVE} {flags}")
    daemon.wait_for(lambda status: len(status["gpus"]) == 2)
    return daemon


def start_failed_daemon(node):
    """A daemon that is neither simulated nor injected, and remembers a failed GPU."""
    node.state.mkdir()
    with contextlib.closing(sqlite3.connect(node.state / "state.db")) as database:
        database.executescript(FAILED_STATE.read_text())
    node.use_fake_driver(loaded=False)
    node.start("serve --kernels rmsd").wait_for_verdict("fail", 90)


def hook(slurm, script, *arguments, **variables):
    """Runs a script as slurmd on n1 would: with no PATH."""
    variables = {"SLURMD_NODENAME": "n1", "SLURM_JOB_ID": "7", **variables}
    return slurm.run(SCRIPTS / script, *arguments, check=False, **variables)


def nhc_check(slurm):
    """Runs the command of the NHC line."""
    words = shlex.split((SCRIPTS / "nhc.conf").read_text(), comments=True)
    start = words.index("/usr/share/gpusoak/slurm/health-check")
    result = hook(slurm, "health-check", *words[start + 1 :])
    return result.returncode, result.stdout


def test_a_job_finds_its_gpu_paused_and_gives_it_back(slurm, node):
    describe_driver(node, [0, 1])
    daemon = start_daemon(node)
    daemon.wait_for_verdict("pass", 90)
    status = f"{BINARY} status --state-dir {node.state}"
    look = f"{status} --json >seen.json; until {status} | grep paused; do sleep 0.1; done"
    job = slurm.submit(node.folder, f"--nodelist=n1 --gpus=1 --wrap {shlex.quote(look)}")
    assert slurm.finish(job) == 0
    mine, other = json.loads((node.folder / "seen.json").read_text())["gpus"]
    assert (mine["holds"], other["holds"]) == ([f"slurm-{job}"], [])
    assert daemon.holds() == [[], []]
    daemon.wait_for(lambda status: status["gpus"][0]["state"] == "testing", 90)


def test_overlapping_jobs_end_only_their_own_holds(slurm, node):
    describe_driver(node, [0, 1])
    daemon = start_daemon(node)
    with_gpu, without = (slurm.submit(node.folder, f"--nodelist=n1 {flag} --wrap 'sleep 600'") for flag in ("--gpus=1", ""))
    slurm.wait(lambda: daemon.holds() == [sorted([f"slurm-{with_gpu}", f"slurm-{without}"]), [f"slurm-{without}"]])
    slurm.run("scancel", without)
    slurm.finish(without)
    assert daemon.holds() == [[f"slurm-{with_gpu}"], []]
    assert daemon.status()["gpus"][0]["state"] == "paused"
    slurm.run("scancel", with_gpu)
    slurm.finish(with_gpu)
    assert daemon.holds() == [[], []]


@pytest.mark.parametrize(
    ("mode", "minors", "gpus", "paused"),
    [
        ("auto", [0, 1], "1", [1]),
        ("auto", [1, 0], "1", [0, 1]),
        ("auto", [0, 1, 2], "1", [0, 1]),
        ("auto", [], "1", [0, 1]),
        ("job", [1, 0], "1", [1]),
        ("job", [0, 1], "", []),
        ("job", [0, 1], "5", [0, 1]),
        ("job", [0, 1], "1;$(false)", [0, 1]),
        ("node", [0, 1], "1", [0, 1]),
    ],
)
def test_slurms_numbers_are_used_only_where_they_are_safe(slurm, node, mode, minors, gpus, paused):
    describe_driver(node, minors)
    slurm.set("n1", f"GPUSOAK_PAUSE={mode}")
    daemon = start_daemon(node)
    assert hook(slurm, "prolog", SLURM_JOB_GPUS=gpus, CUDA_VISIBLE_DEVICES=gpus).returncode == 0
    assert daemon.holds() == [["slurm-7"] if gpu in paused else [] for gpu in (0, 1)]


def test_mig_pauses_every_gpu(slurm, node):
    describe_driver(node, [0, 1])
    (node.folder / "proc/capabilities/gpu0/mig/gi1").mkdir(parents=True)
    daemon = start_daemon(node)
    hook(slurm, "prolog", SLURM_JOB_GPUS="1")
    assert daemon.holds() == [["slurm-7"], ["slurm-7"]]


def test_a_hold_made_with_no_daemon_binds_the_next_one(slurm, node):
    assert hook(slurm, "prolog").returncode == 0
    assert start_daemon(node).holds() == [["slurm-7"], ["slurm-7"]]


def test_a_hold_ends_without_an_epilog(slurm, node):
    slurm.set("n1", "GPUSOAK_HOLD_EXPIRE=5s")
    daemon = start_daemon(node)
    hook(slurm, "prolog")
    assert daemon.holds() == [["slurm-7"], ["slurm-7"]]
    slurm.wait(lambda: daemon.holds() == [[], []])


@pytest.mark.parametrize(
    ("setting", "logged"),
    [("GPUSOAK=/nonexistent", "exited with 127"), ("GPUSOAK=/bin/false", "exited with 1:"), ("exit 1", None)],
)
def test_broken_hooks_cost_no_job_and_no_node(slurm, node, setting, logged):
    slurm.set("n1", setting)
    job = slurm.submit(node.folder, "--nodelist=n1 --gpus=1 --wrap 'touch ran'")
    assert slurm.finish(job) == 0 and (node.folder / "ran").exists()
    assert hook(slurm, "health-check").returncode == 0 and nhc_check(slurm) == (0, "")
    slurm.wait_until_idle()
    assert logged is None or (node.folder / "n1.log").read_text().count(logged) >= 2


def test_a_frozen_daemon_only_delays_the_job(slurm, node):
    slurm.set("n1", "GPUSOAK_PAUSE_SECONDS=1")
    daemon = start_daemon(node)
    daemon.popen.send_signal(signal.SIGSTOP)
    slurm.submit(node.folder, "--nodelist=n1 --gpus=1 --wrap 'touch ran'")
    slurm.wait((node.folder / "ran").exists)
    daemon.popen.send_signal(signal.SIGCONT)
    slurm.wait_until_idle()
    assert "gpusoak pause" in (node.folder / "n1.log").read_text()
    assert daemon.holds() == [[], []]


def test_a_failed_gpu_drains_its_node(slurm, node):
    start_failed_daemon(node)
    line = node.run("status", 1).stdout.splitlines()[0]
    slurm.wait(lambda: slurm.state("n1") == "drained")
    assert slurm.reason("n1") == line and slurm.state("n2") == "idle"
    assert nhc_check(slurm) == (1, line + "\n")


def test_a_drained_node_keeps_its_reason(slurm, node):
    slurm.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new fan")
    start_failed_daemon(node)
    hook(slurm, "health-check")
    assert slurm.reason("n1") == "new fan"


@pytest.mark.parametrize("running", [False, True])
def test_inconclusive_drains_nothing(slurm, node, running):
    if running:
        node.use_fake_driver(loaded=False)
        node.start("serve")
    slurm.wait(lambda: ("no daemon" in node.run("status", 2).stdout) != running)
    assert hook(slurm, "health-check").returncode == 0 and nhc_check(slurm) == (0, "")
    assert slurm.state("n1") == "idle"


def test_a_rehearsal_drains_only_where_the_site_opts_in(slurm, node):
    daemon = start_daemon(node, "--inject fault=bitflip,gpu=1")
    # The headline names both GPUs until the good one has passed.
    daemon.wait_for(lambda status: [gpu["verdict"] for gpu in status["gpus"]] == ["pass", "fail"], 90)
    line = node.run("status", 1).stdout.splitlines()[0]
    assert hook(slurm, "health-check").returncode == 0 and nhc_check(slurm) == (0, "")
    assert slurm.state("n1") == "idle"
    slurm.set("n1", "GPUSOAK_DRAIN_REHEARSALS=yes")
    slurm.wait(lambda: slurm.state("n1") == "drained")
    assert slurm.reason("n1") == line and nhc_check(slurm) == (1, line + "\n")


def test_a_card_whose_links_fail_drains_its_node(slurm, node):
    faults = " ".join(f"--inject fault=bitflip,link=1-{peer}" for peer in (0, 2, 3))
    daemon = node.start(f"serve --simulate 4 --kernels rmsd,peer_copy --duty 10% {faults}")
    # The node fails with its first corrupt link, and the card only once its links have all been tried.
    daemon.wait_for(lambda status: status["gpus"][1]["verdict"] == "fail", 90)
    slurm.set("n1", "GPUSOAK_DRAIN_REHEARSALS=yes")
    hook(slurm, "health-check")
    assert "GPU 1" in slurm.reason("n1") and "link_mismatch" in slurm.reason("n1")


@pytest.mark.parametrize(("xid", "reason"), [(48, "xid"), (62, "needs_reset")])
@pytest.mark.parametrize("is_running", [True, False])
def test_no_job_starts_on_a_card_that_is_known_to_be_unfit(slurm, node, xid, reason, is_running):
    describe_driver(node, [0, 1])
    daemon = start_daemon(node, node.scenario(gpu0={"xids": [xid]}))
    daemon.wait_for(lambda status: status["drain"])
    if not is_running:
        daemon.finish(signal.SIGTERM)
    assert hook(slurm, "prolog", SLURM_JOB_GPUS="0").returncode == 0, "a rehearsal drains nothing"
    slurm.set("n1", ONLY_THE_PROLOG_DRAINS)
    assert hook(slurm, "prolog", SLURM_JOB_GPUS="1").returncode == hook(slurm, "prolog").returncode == 0
    assert slurm.state("n1") == "idle"
    job = slurm.submit(node.folder, "--nodelist=n1 --gpus=1 --wrap 'touch ran'")
    slurm.wait(lambda: slurm.state("n1") == "drained" and slurm.job(job)["JobState"] == "PENDING")
    assert slurm.reason("n1") == f"DRAIN [SIMULATED]: GPU 0: {reason}" and not (node.folder / "ran").exists()


def test_a_card_that_waits_for_a_reset_drains_its_node(slurm, node):
    start_daemon(node, node.scenario(gpu1={"readings": {"recovery_action": 1}})).wait_for(lambda status: status["drain"])
    slurm.set("n1", "GPUSOAK_DRAIN_REHEARSALS=yes")
    slurm.wait(lambda: slurm.state("n1") == "drained")
    line = "DRAIN [SIMULATED]: GPU 1: needs_reset"
    assert slurm.reason("n1") == line and nhc_check(slurm) == (1, line + "\n")


def turn_check_on(slurm, flags=""):
    slurm.set("n1", "GPUSOAK_CHECK=yes", f"GPUSOAK_CHECK_FLAGS=(--simulate 2 --kernels rmsd {flags})")


def test_the_check_passes_a_job_s_gpu_beside_a_daemon_and_the_job_runs(slurm, node):
    describe_driver(node, [0, 1])
    daemon = start_daemon(node)
    node.run("pause --hold before", 0)
    before = [gpu["trials"] for gpu in daemon.status()["gpus"]]
    turn_check_on(slurm)
    look = f"{BINARY} status --state-dir {node.state} --json >seen.json || true"
    assert slurm.finish(slurm.submit(node.folder, f"--nodelist=n1 --gpus=1 --wrap {shlex.quote(look)}")) == 0
    mine, other = json.loads((node.folder / "seen.json").read_text())["gpus"]
    assert mine["verdict"] == "pass" and mine["trials"] > before[0] and other["trials"] == before[1]
    assert not (node.folder / "n1.log").exists() and daemon.holds() == [["before"], ["before"]]


def test_a_failed_check_drains_the_node_and_requeues_the_job(slurm, node):
    describe_driver(node, [0, 1])
    turn_check_on(slurm, "--inject fault=bitflip,gpu=0")
    slurm.set("n1", ONLY_THE_PROLOG_DRAINS)
    job = slurm.submit(node.folder, "--nodelist=n1 --gpus=1 --wrap 'touch ran'")
    slurm.wait(lambda: slurm.state("n1") == "drained" and slurm.job(job)["JobState"] == "PENDING")
    assert slurm.reason("n1").startswith("FAIL [SIMULATED, INJECTED]: GPU 0") and "mismatch" in slurm.reason("n1")
    assert slurm.job(job)["Restarts"] == "1" and slurm.job(job)["Priority"] != "0" and not (node.folder / "ran").exists()
    assert start_daemon(node).holds() == [[], []]


@pytest.mark.parametrize(
    ("setting", "minors", "gpus", "code", "logged"),
    [
        ("GPUSOAK_CHECK=no", [0, 1], "1", 0, None),
        ("", [0, 1], "0", 0, None),
        ("", [0, 1], "", 0, None),
        ("", [1, 0], "0", 0, "can't tell which"),
        ("", [1, 0], "0,1", 1, "may not start"),
        ("GPUSOAK_DRAIN_REHEARSALS=no", [0, 1], "1", 0, "exited with 1: FAIL [SIMULATED"),
        ("GPUSOAK_CHECK_FLAGS+=(--scenario {busy}); GPUSOAK_CHECK_SECONDS=1", [0, 1], "1", 0, "exited with 2: INCONCLUSIVE"),
        ("GPUSOAK_CHECK_FLAGS+=(--typo)", [0, 1], "1", 0, "exited with 64"),
    ],
)
def test_the_check_stops_a_job_only_for_a_failure_of_its_own_gpus(slurm, node, setting, minors, gpus, code, logged):
    """GPU 1 is faulty."""
    describe_driver(node, minors)
    turn_check_on(slurm, "--inject fault=bitflip,gpu=1")
    busy = node.write_json("busy.json", {"1": {"processes": ["python"]}})
    slurm.set("n1", ONLY_THE_PROLOG_DRAINS, setting.format(busy=busy))
    assert hook(slurm, "prolog", SLURM_JOB_GPUS=gpus).returncode == code
    assert slurm.state("n1") == ("drained" if code else "idle")
    log = node.folder / "n1.log"
    assert logged in log.read_text() if logged else not log.exists()


@pytest.mark.parametrize(("body", "logged"), [("exit 1", "exited with 1"), ("setsid sleep 30 9>&- & exec sleep 30", "did not end in time")])
def test_a_check_that_breaks_or_sticks_only_delays_the_job(slurm, node, body, logged):
    stand_in = node.folder / "gpusoak"
    stand_in.write_text(f'#!/bin/sh\n[ "$1" = check ] || exit 0\n{body}\n')
    stand_in.chmod(0o755)
    slurm.set("n1", f"GPUSOAK={stand_in}", "GPUSOAK_CHECK=yes", "GPUSOAK_CHECK_SECONDS=1")
    start = time.monotonic()
    assert hook(slurm, "prolog", SLURM_JOB_GPUS="0,1").returncode == 0 and time.monotonic() - start < 20
    assert logged in (node.folder / "n1.log").read_text()


def verdicts(node, job):
    reports = {name: node.folder / f"gpusoak-{job}/{name}.json" for name in NODES}
    return {name: json.loads(text)["verdict"] for name, file in reports.items() if (text := file.read_text())}


def summary(node, job):
    return (node.folder / f"gpusoak-{job}.out").read_text()


def test_burn_in_passes_two_nodes_beside_a_daemon(slurm, node):
    daemon = node.start("serve --simulate 1 --kernels rmsd --duty 10%")
    job = slurm.submit(node.folder, f"{BURN_IN} --duration 8s")
    assert slurm.finish(job) == 0, summary(node, job)
    assert verdicts(node, job) == {"n1": "pass", "n2": "pass"} and "PASS" in summary(node, job)
    assert daemon.holds() == [[]]


def test_burn_in_names_a_failed_node(slurm, node):
    slurm.set("n2", "GPUSOAK_FLAGS+=(--inject fault=bitflip)")
    job = slurm.submit(node.folder, f"{BURN_IN} --duration 8s")
    assert slurm.finish(job) == 1, summary(node, job)
    assert verdicts(node, job) == {"n1": "pass", "n2": "fail"} and "n2" in summary(node, job).partition("FAIL")[2]


def test_burn_in_names_a_node_with_no_report(slurm, node):
    slurm.set("n2", "GPUSOAK=/nonexistent")
    job = slurm.submit(node.folder, f"{BURN_IN} --duration 8s")
    assert slurm.finish(job) == 2, summary(node, job)
    assert verdicts(node, job) == {"n1": "pass"} and "n2" in summary(node, job).partition("INCONCLUSIVE")[2]


def start_burn_in(slurm, node, flags=""):
    job = slurm.submit(node.folder, f"{BURN_IN} {flags}")
    logs = [node.folder / f"gpusoak-{job}/{name}.log" for name in NODES]
    slurm.wait(lambda: all(log.exists() and "seed" in log.read_text() for log in logs))
    return job


def test_burn_in_outlives_a_lost_node(slurm, node):
    job = start_burn_in(slurm, node, "--duration 12s")
    slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=unplugged")
    assert slurm.finish(job) == 2, summary(node, job)
    assert verdicts(node, job)["n1"] == "pass" and "n2" in summary(node, job).partition("INCONCLUSIVE")[2]


def test_a_cancelled_burn_in_still_gives_its_verdict(slurm, node):
    job = start_burn_in(slurm, node)
    slurm.run("scancel", job)
    slurm.finish(job)
    assert verdicts(node, job) == {"n1": "inconclusive", "n2": "inconclusive"} and "INCONCLUSIVE" in summary(node, job)
