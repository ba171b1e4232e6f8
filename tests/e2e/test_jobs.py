"""Since when a card is suspect, and which jobs had it."""

import gzip
import json
import signal
import tarfile
import time
import urllib.request

import pytest
from harness import DIRECT, wait_until

SERVE = "serve --simulate 2 --kernels rmsd --hooks --idle-after 1s"


def jobs(node, flags=""):
    return node.json(f"history --jobs {flags}", 0)["jobs"]


def soak_for_some_seconds(daemon):
    for _ in range(3):
        time.sleep(1)
        before = daemon.scrape().sum("trials_total", gpu=1)
        wait_until(lambda: daemon.scrape().sum("trials_total", gpu=1) > before + 10)


def test_the_jobs_since_the_last_clean_trials_are_suspect_across_a_restart(node):
    line = f"{SERVE} {node.scenario()}"
    daemon = node.start(line)
    daemon.wait_for_verdict("pass")
    node.run("pause --hold slurm-1", 0)
    node.run("resume --hold slurm-1", 0)
    soak_for_some_seconds(daemon)
    node.run("pause --hold slurm-2", 0)
    daemon.finish(signal.SIGTERM)
    node.scenario(gpu1={"inject": "fault=bitflip"})
    daemon = node.start(line)
    assert daemon.holds() == [["slurm-2"], ["slurm-2"]]
    node.run("resume --hold slurm-2", 0)
    status = daemon.wait_for(lambda status: status["verdict"] == "fail" and status["gpus"][1]["suspect_since"])
    healthy, failed = status["gpus"]
    assert healthy["first_failure"] is None and failed["suspect_since"] <= failed["first_failure"]
    assert len(daemon.scrape().values("first_failure_timestamp_seconds")) == 1
    assert "slurm-" not in json.dumps(status) + daemon.get("/")
    text = " ".join(node.run("status", 1).stdout.split())
    assert "these jobs: slurm-2." in text and "sacct" in text and "is suspect since" in text and "rmsd was wrong in" in text
    daemon.finish(signal.SIGTERM)

    listed = [(job["gpu"], job["id"], job["suspect"]) for job in jobs(node)]
    assert listed == [(0, "slurm-1", False), (0, "slurm-2", False), (1, "slurm-1", False), (1, "slurm-2", True)]
    assert [job["id"] for job in jobs(node, f"--gpus 1 --since {failed['suspect_since']}")] == ["slurm-2"]
    assert [job["id"] for job in jobs(node, f"--gpus 1 --until {jobs(node)[0]['ended']}")] == ["slurm-1"]
    node.run("export --bundle all.tar.gz", 0)
    with tarfile.open(node.folder / "all.tar.gz") as bundle:
        assert not any(b"slurm-" in bundle.extractfile(member).read() for member in bundle if member.isfile())


def test_a_scenarios_fault_starts_and_stops_under_a_running_worker(node):
    daemon = node.start(f"{SERVE} {node.scenario()}")
    daemon.wait_for_verdict("pass")
    node.scenario(gpu1={"inject": "fault=bitflip"})
    assert [gpu["verdict"] for gpu in daemon.wait_for_verdict("fail")["gpus"]] == ["pass", "fail"]
    node.scenario()

    def runs_clean():
        before = daemon.scrape()
        time.sleep(0.5)
        after = daemon.scrape()
        rise = {name: after.sum(name, gpu=1) - before.sum(name, gpu=1) for name in ("gpu_trials_total", "gpu_failures_total")}
        return rise["gpu_trials_total"] > 0 and rise["gpu_failures_total"] == 0

    wait_until(runs_clean)


@pytest.mark.parametrize(("fault", "cause"), [("fault=bitflop", "bitflip"), ("fault=nan,link=0-1", "no link")])
def test_a_scenarios_bad_fault_is_refused(node, fault, cause):
    assert cause in node.run(f"check --simulate 2 {node.scenario(gpu0={'inject': fault})}", 64).stderr


def test_without_a_hold_the_process_is_recorded_and_a_damaged_file_is_kept(node):
    node.state.mkdir()
    (node.state / "simulated.jobs").write_text("damaged" * 1000)
    daemon = node.start(f"{SERVE} {node.scenario(gpu0={'processes': ['/usr/bin/python', 'gpusoak']})}")
    wait_until(lambda: list(node.state.glob("simulated.jobs.damaged-*")))
    daemon.wait_for(lambda status: status["gpus"][1]["verdict"] == "pass")
    [job] = wait_until(lambda: jobs(node))
    assert (job["gpu"], job["id"], job["ended"]) == (0, "python", None)
    node.scenario()
    wait_until(lambda: jobs(node)[0]["ended"])
    assert "python" in node.run("history --jobs", 0).stdout


def test_health_events_outlast_the_daemon(node):
    daemon = node.start(f"{SERVE} {node.scenario(gpu0={'readings': {'ecc_corrected_errors_total': 1}})}")
    daemon.wait_for_verdict("pass")
    readings = {"ecc_corrected_errors_total": 3, "temperature_celsius": 95, "slowdown_temperature_celsius": 90}
    node.scenario(gpu0={"xids": [13] * 50, "readings": readings, "throttled": ["power_brake", "power_cap"]})
    daemon.wait_for(lambda status: status["gpus"][0]["state"] == "cooling")
    daemon.finish(signal.SIGTERM)
    codes = [[event["code"] for event in gpu["events"]] for gpu in node.json("history", 0)["gpus"]]
    assert {"xid_13", "ecc_corrected", "throttled_power_brake", "too_hot"} <= set(codes[0])
    assert codes[0].count("xid_13") == 1 and "throttled_power_cap" not in codes[0] and codes[1] == []
    assert "rose from 1 to 3" in " ".join(node.run("history", 0).stdout.split())
    (gpu, _) = node.json("history --until 2020-01-01", 0)["gpus"]
    assert gpu["events"] == gpu["verdicts"] == gpu["days"] == []


def test_one_summary_ranks_suspect_nodes_by_their_history_of_the_run(node):
    def burn_in(name, flags=""):
        report = node.run(f"burn-in --simulate 1 --kernels rmsd --duration 2s --node-name {name} --json {flags}", 0).stdout
        (node.folder / f"{name}.json").write_text(report)
        return json.loads(report)

    for name, fate in {"clean": {}, "hot": {"throttled": ["hardware_thermal"]}, "repaired": {"inject": "fault=bitflip"}}.items():
        node.state = node.folder / name
        node.run(f"burn-in --simulate 1 --kernels rmsd --duration 2s {node.scenario(gpu0=fate)}")
        node.run("clear --gpus all", 0)
        assert bool(burn_in(name, "--since 1h")["history"]["events"]) == (name != "clean")
    assert burn_in("later", "--since 2020-01-01 --until 2020-01-02")["history"]["events"] is None
    assert "history" not in burn_in("unasked")

    files = "clean.json hot.json repaired.json later.json"
    node.state = None
    ranking = node.json(f"summarize {files}", 0)["ranking"]
    assert [entry["host"] for entry in ranking] == ["repaired", "hot", "later", "clean"]
    assert ranking[0]["history"]["faults"] > 0 and "rmsd" in ranking[0]["history"]["worst"]
    text = " ".join(node.run(f"summarize {files}", 0).stdout.split())
    assert "2 hot pass 0" in text and "It has no history of that time." in text and "4 clean" not in text


def test_a_burn_in_names_the_suspect_jobs_too(node):
    daemon = node.start(SERVE)
    daemon.wait_for_verdict("pass")
    node.run("pause --hold slurm-7", 0)
    wait_until(lambda: jobs(node))
    report = node.run(f"burn-in --simulate 2 --kernels rmsd --fail-fast {node.scenario(gpu1={'inject': 'fault=bitflip'})}", 1)
    assert "these jobs: slurm-7." in " ".join(report.stdout.split())


def test_a_stored_user_gets_a_name(node):
    node.run("check --simulate 1 --kernels rmsd", 0)
    daemon = node.start(f"{SERVE} {node.scenario(gpu0={'processes': ['train pid=7 uid=0']})}")
    [job] = wait_until(lambda: jobs(node))
    assert job["user"] == "root" and "user=root" in node.run("history --jobs", 0).stdout
    daemon.finish(signal.SIGTERM)


def test_hooks_make_the_daemon_test_most_of_the_memory(node):
    def covered(flags):
        daemon = node.start(f"serve --simulate 1 --kernels memory {flags}")
        status = daemon.wait_for(lambda status: status["gpus"] and status["gpus"][0]["memory_covered_bytes"])
        daemon.finish(signal.SIGTERM)
        return status["gpus"][0]["memory_covered_bytes"]

    assert covered("") == covered("--hooks --memory 448MiB") < covered("--hooks") == covered("--memory 90%")


def test_the_plan_goes_on_after_a_job_where_it_stopped(node):
    daemon = node.start("serve --simulate 1 --kernels rmsd,stencil,ssd,romberg --hooks")
    daemon.wait_for(lambda status: status["gpus"] and status["gpus"][0]["phase"] == "sweep")
    node.run("pause", 0)
    node.run("resume", 0)
    phases = set()
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        phases.add(daemon.status()["gpus"][0]["phase"])
    assert "edges" not in phases and len(phases) > 1


def test_times_are_taken_as_people_and_slurm_write_them(node):
    node.run("check --simulate 1 --kernels rmsd", 0)
    node.environment["TZ"] = "EST5"
    for text, meant in {
        "2026-03-01": "05:00:00",
        "2026-03-01T14:30": "19:30:00",
        "2026-03-01 14:30:05": "19:30:05",
        "2026-03-01T14:30:05Z": "14:30:05",
        "2026-03-01 14:30 UTC": "14:30:00",
        "2026-03-01T14:30:05+02:00": "12:30:05",
        "03/01/26-14:30": "19:30:00",
    }.items():
        assert node.json(f"history --until '{text}'", 0)["until"] == f"2026-03-01T{meant}Z"
    assert node.json("history --jobs --since yesterday --until now", 0)["since"].endswith("T05:00:00Z")
    node.run("history --since now-2hours", 0)
    for flags in ("--since 2026-02-30", "--since soon", "--since 1d --until 2d"):
        node.run(f"history {flags}", 64)


@pytest.mark.parametrize(("accepted", "coding"), [("gzip", "gzip"), ("br, GZIP;q=0.5", "gzip"), ("gzip;q=0", None), ("br", None)])
def test_a_scrape_is_compressed_when_asked(node, accepted, coding):
    daemon = node.start(SERVE)
    with DIRECT.open(urllib.request.Request(f"http://127.0.0.1:{daemon.port}/metrics", headers={"Accept-Encoding": accepted})) as response:
        assert response.headers["Content-Encoding"] == coding
        body = response.read()
    assert b"gpusoak_build_info" in (gzip.decompress(body) if coding else body)
