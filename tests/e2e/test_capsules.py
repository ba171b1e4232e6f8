"""Capsules on simulated GPUs: sweeps, qualification, verdicts and bad files. GPU 7 is the one that recorded them."""

import json
import os
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest
from harness import children, is_alive, wait_until

SOAK = "--capsules suite --kernels 'rmsd,capsule_*' --duration 2s"


def name(file):
    return f"capsule_{file.stem}"


def test_a_sweep_says_what_each_flaw_depends_on(node, make):
    expected = {
        "none": ("same", []),
        "wrong_recording": ("same", []),
        "rounding": ("rounding", []),
        "list": ("reordered", []),
        "last_wins": ("undecided", []),
        "small_race": ("differs", ["racing_loads"]),
        "lost_update": ("differs", ["racing_loads"]),
        "needs_two_blocks": ("differs", ["resident_blocks"]),
        "stale_shared": ("differs", ["shared_poison"]),
        "reads_unwritten": ("differs", ["unwritten_poison"]),
        "race_between_blocks": ("differs", ["other_sms"]),
        "needs_delay": ("differs", ["delays"]),
        "crash": ("crashed", []),
        "hang": ("crashed", []),
        "address_taken": ("not_run", []),
        "invalid_code": ("not_run", []),
    }
    for flaw in expected:
        make(flaw)
    found = {capsule["title"]: capsule for capsule in node.json("sweep suite --simulate 1 --hang-timeout 1s", 3)["capsules"]}
    assert {flaw: (capsule["outcome"], capsule["needs"]) for flaw, capsule in found.items()} == expected
    assert found["wrong_recording"]["replaces_recording"] and not found["none"]["replaces_recording"]
    assert found["needs_delay"]["instructions"] == [{"offset": 0x120, "source": None}]
    one, two, *_ = found["needs_two_blocks"]["rows"]
    assert one["upper_bound"] < 0.02 and two["lower_bound"] > 0.98 and two["results"] > 1
    assert two["differences"] == [{"buffer": "the buffer of argument 2", "wrong_words": 1, "first_byte": 8, "last_byte": 11}]


@pytest.mark.parametrize("flaw, code", [("list", 0), ("rounding", 0), ("last_wins", 2), ("invalid_code", 2), ("crash", 3)])
def test_a_sweep_exits_0_only_if_it_has_found_every_kernel_clean(node, make, flaw, code):
    node.run(f"sweep {make(flaw)} --simulate 1", code)


@pytest.mark.parametrize("kind", ["check", "capsule"])
def test_an_interrupted_sweep_under_mps_ends_its_worker_between_two_batches(node, make, kind):
    line = f"sweep {'rmsd' if kind == 'check' else make()} --simulate 1 --mps --trials 1000000"
    sweep = subprocess.Popen([node.binary, *node.arguments(line)], env=node.environment)
    node.cleanup.callback(sweep.kill)
    (worker,) = wait_until(lambda: children(sweep.pid, "worker"))
    os.kill(worker, signal.SIGSTOP)
    sweep.send_signal(signal.SIGINT)
    time.sleep(1)
    # Now the command can't kill it.
    sweep.send_signal(signal.SIGSTOP)
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: not is_alive(worker), 10)
    sweep.send_signal(signal.SIGCONT)
    assert sweep.wait(30) == 2


def test_a_capsule_of_format_1_opens_and_stays_qualified(node):
    shutil.copytree(Path(__file__).parent / "capsule_format_1", node.folder / "suite")
    subprocess.run(["chmod", "-R", "go-rwx", node.folder / "suite"], check=True)
    (file,) = node.folder.glob("suite/*.capsule")
    (gpu,) = node.json("check --simulate 1 --capsules suite --kernels 'capsule_*'", 0)["gpus"]
    assert [(check["kernel"], check["trials"] > 0) for check in gpu["kernels"]] == [(name(file), True)]
    assert node.json("sweep suite --simulate 1", 0)["capsules"][0]["launch"] == "96 x 128 threads"


def test_selftest_plants_faults_in_the_qualified_capsules(node, make):
    file, _ = make(), make("rounding")
    node.run("qualify suite --simulate 1", 0)
    report = node.json("selftest --simulate 1 --capsules suite --kernels 'rmsd,capsule_*'", 0)
    assert {each["kernel"] for each in report["results"]} == {"rmsd", name(file)} and report["caught"] == report["planted"] > 24


@pytest.mark.parametrize("flaw, why", [("crash", "crashed"), ("wrong_recording", "no fault planted")])
def test_selftest_blames_no_gpu_for_a_capsule_that_goes_wrong_and_keeps_the_other_scores(node, make, flaw, why):
    good, bad = make(), make(flaw)
    node.run(f"qualify {good} --simulate 1", 0)
    qualification = json.loads(good.with_suffix(".simulated").read_text())
    bad.with_suffix(".simulated").write_text(json.dumps({**qualification, "checksum": bad.read_text().splitlines()[1]}))
    report = node.json("selftest --simulate 1 --capsules suite --kernels 'capsule_*'", 2)
    assert why in report["not_run"][name(bad)] and report["caught"] == report["planted"] == 12


def test_a_capsule_whose_comparison_cant_be_tested_gives_no_pass(node, make):
    half_a_word = make(size=2)
    assert node.json("qualify suite --simulate 1", 0)["capsules"][0]["qualified"]
    (gpu,) = node.json(f"burn-in --simulate 1 {SOAK}", 2)["gpus"]
    assert "comparison can't be tested" in gpu["capsules_not_run"][name(half_a_word)]


def test_a_capsules_names_stay_text(node, make):
    file = make("stale_shared", title='x"\n\x1b[2J{rows}<script>alert(1)</script>')
    text = node.run(f"sweep {file} --simulate 1 --html a.html", 3).stdout
    assert "\x1b" not in text and max(map(len, text.splitlines())) <= 80
    assert "{rows}&#60;script&#62;alert(1)" in (node.folder / "a.html").read_text()
    daemon = node.start(f"serve --simulate 1 --capsules {file.parent} --kernels 'capsule_*'")
    daemon.wait_for(lambda status: status["gpus"][0]["reproducers"][0]["failures"])
    assert daemon.scrape().sum("reproducer_failures_total", kernel=name(file), bug="unqualified") > 0 and name(file).isidentifier()


def test_only_what_always_gives_the_recorded_bits_qualifies_and_the_rest_touches_no_verdict(node, make):
    good = make()
    bad = [make(flaw) for flaw in ("needs_two_blocks", "needs_delay", "rounding", "wrong_recording", "writes_nothing", "crash", "hang")]
    rulings = node.json("qualify suite --simulate 1 --hang-timeout 1s", 0)["capsules"]
    assert [ruling["kernel"] for ruling in rulings if ruling["qualified"]] == [name(good)]
    assert all(ruling["reason"] for ruling in rulings if not ruling["qualified"])
    assert not any(capsule["qualified_on"] for capsule in node.json("list --capsules suite", 0)["capsules"]), "simulated cards vouch for real ones"

    (gpu,) = node.json(f"burn-in --simulate 1 {SOAK} --duration 9s --hang-timeout 1s", 0)["gpus"]
    assert [check["kernel"] for check in gpu["kernels"] if check["trials"]] == ["rmsd", name(good)]
    assert {bug["kernel"] for bug in gpu["reproducers"] if bug["failures"]} == {name(bad[0]), name(bad[2]), name(bad[3])}
    assert set(gpu["capsules_not_run"]) == {name(bad[5]), name(bad[6])} and gpu["incidents"] == []


@pytest.mark.parametrize(
    "qualified_on, tested, faulty, reason",
    [
        (0, "1", "1", "mismatch"),  # GPU 0 has confirmed the recording
        (1, "1", "1", "unresolved"),  # only the accused has
        (7, "1", "1", "unresolved"),  # only the recorder has
        (7, "1,7", "1", "unresolved"),
        (7, "1,2", "1", "mismatch"),  # GPU 2 confirms it now
        (0, "1,2", "all", "unresolved"),  # the capsule may be at fault
    ],
)
def test_a_mismatch_fails_a_gpu_only_if_another_has_confirmed_the_recording(node, make, qualified_on, tested, faulty, reason):
    file = make()
    node.run(f"qualify suite --simulate 8 --gpus {qualified_on}", 0)
    line = f"burn-in --simulate 8 --gpus {tested} {SOAK} --inject fault=nan,kernel={name(file)},gpu={faulty}"
    report = node.json(line, 1 if reason == "mismatch" else 2)
    assert report["reason_code"] == reason and "the buffer of argument 2" in report["reason"]
    advised = [line for step in report["gpus"][0]["next_steps"] for line in step["commands"] if "burn-in" in line]
    assert advised and all(f"--capsules {file.parent}" in line for line in advised)
    assert faulty == "all" or all(gpu["verdict"] == "pass" for gpu in report["gpus"][1:])


def test_holds_and_a_capsules_data_stay_off_http_and_out_of_a_bundle(node, make):
    file = make()
    node.run("qualify suite --simulate 2", 0)
    node.run("pause --gpus 0 --hold slurm-4711:alice", 0)
    daemon = node.start(f"serve --simulate 2 --capsules {file.parent} --kernels 'rmsd,capsule_*' --inject fault=nan,kernel={name(file)},gpu=1")
    daemon.wait_for_verdict("fail")
    wait_until(lambda: "alice" in node.run("history --json", 0).stdout)
    local = node.json("status", 1)
    secrets = {"alice", *(word["expected"] for each in local["gpus"][1]["incidents"] for word in each["mismatch"]["wrong_words"])}
    assert local["gpus"][0]["holds"] == ["slurm-4711:alice"] and len(secrets) > 1

    node.run("export --bundle bundle.tar.gz", 0)
    with tarfile.open(node.folder / "bundle.tar.gz") as bundle:
        shown = [bundle.extractfile(member).read().decode() for member in bundle if member.isfile()]
    shown += [daemon.get(path) for path in ("/", "/status.json", "/metrics")]
    assert [secret for secret in secrets for text in shown if secret in text] == []
    public = daemon.status()["gpus"]
    assert public[0]["holds"] == ["(private)"] and public[1]["incidents"][0]["mismatch"]["wrong_words"][0]["xor_mask"].startswith("0x")


def test_stray_copies_beside_a_capsule_switch_no_check_off(node, make):
    file = make()
    node.run("qualify suite --simulate 2", 0)
    for copy in (f"{file.stem} (1).capsule", "zz.capsule"):
        shutil.copy(file, file.with_name(copy))
    file.with_name(f"._{file.name}").write_bytes(b"\0\5\x16\7 Mac OS X")
    report = node.json(f"check --simulate 2 --gpus 1 --capsules suite --kernels 'rmsd,capsule_*' --inject fault=nan,kernel={name(file)}", 1)
    assert report["selected_kernels"] == ["rmsd", name(file)]


def test_a_difference_as_small_as_rounding_fails_no_gpu_and_is_no_pass(node, make):
    file = make()
    node.run("qualify suite --simulate 2", 0)
    report = node.json(f"burn-in --simulate 2 {SOAK} --inject fault=stuck,kernel={name(file)},gpu=1", 2)
    assert report["reason_code"] == "unresolved" and "as small as rounding" in report["reason"]


def test_an_incident_replays_with_its_capsule(node, make):
    file = make()
    node.run("qualify suite --simulate 2", 0)
    inject = f"--inject fault=nan,kernel={name(file)}"
    (gpu,) = node.json(f"check --simulate 2 --gpus 1 --capsules suite --kernels 'capsule_*' {inject}", 1)["gpus"]
    replay = f"replay {gpu['incidents'][0]['id']} --simulate 2 --trials 50"
    assert f"--capsules {file.parent}" in str(gpu["next_steps"]) and "--capsules" in node.run(replay, 64).stderr
    assert node.json(f"{replay} --capsules suite", 0)["failures"] == 0
    assert node.json(f"{replay} --capsules suite {inject}", 2)["failures"] == 50
    assert name(file) in node.run("history --simulate 2", 0).stdout and node.json("status --simulate 2", 1)["reason_code"] == "mismatch"


def test_a_qualified_capsule_that_crashes_fails_no_gpu_and_is_no_pass(node, make):
    crashing, other = make(title="a"), make(title="b")
    node.run("qualify suite --simulate 2", 0)
    (gpu,) = node.json(f"burn-in --simulate 2 --gpus 1 {SOAK} --inject fault=crash,kernel={name(crashing)}", 2)["gpus"]
    assert gpu["reason_code"] == "unresolved" and list(gpu["capsules_not_run"]) == [name(crashing)]
    assert [check["kernel"] for check in gpu["kernels"] if check["trials"]] == ["rmsd", name(other)]


def test_one_for_another_card_or_too_large_is_listed_as_not_run(node, make):
    make()
    other, large = make(title="other", architecture=80), make(title="large", size=100 << 20)
    node.run(f"qualify {large} --simulate 1 --trials 1", 0)
    (gpu,) = node.json(f"burn-in --simulate 1 {SOAK} --duration 4s --memory 448MiB", 0)["gpus"]
    assert "sm_80" in gpu["capsules_not_run"][name(other)] and "--memory" in gpu["capsules_not_run"][name(large)]
    assert name(other) in node.json("list --simulate 1 --capsules suite", 0)["gpus"][0]["not_applicable"]


def test_the_daemon_exports_them_steps_aside_and_runs_them_again_after_a_clear(node, make):
    file = make()
    node.run("qualify suite --simulate 1", 0)
    daemon = node.start(f"serve --simulate 1 --capsules {file.parent} --kernels 'capsule_*' --idle-after 1s {node.scenario(gpu0={})}")
    daemon.wait_for_verdict("pass")
    assert daemon.scrape().sum("trials_total", kernel=name(file)) > 0
    node.scenario(gpu0={"processes": ["python"]})
    daemon.wait_for(lambda status: status["gpus"][0]["state"] == "yielded" and not daemon.children("worker"))
    node.run("clear --gpus 0", 0)
    assert daemon.status()["verdict"] == "inconclusive"
    node.scenario(gpu0={})
    daemon.wait_for_verdict("pass")


@pytest.mark.parametrize(
    "spoil, complaint",
    [
        (lambda file: os.truncate(file, 200), "cut short"),
        (lambda file: file.write_text(file.read_text().replace("96", "97")), "altered"),
        (lambda file: file.write_text(file.read_text().replace("capsule 2", "capsule 3")), "newer"),
        (lambda file: os.truncate(file, 1 << 40), "larger than"),
        (lambda file: shutil.rmtree(file.parent / "chunks"), "No such file"),
        (lambda file: (file.unlink(), os.mkfifo(file, 0o600)), "can't read"),
    ],
)
def test_a_bad_file_is_refused_by_name(node, make, spoil, complaint):
    file = make()
    spoil(file)
    for line in (f"sweep {file}", "qualify suite", "burn-in --capsules suite"):
        error = node.run(f"{line} --simulate 1", 64).stderr
        assert file.name in error and complaint in error


def test_an_altered_chunk_blames_no_gpu_and_is_no_pass(node, make):
    file = make()
    node.run("qualify suite --simulate 1", 0)
    chunk = max((file.parent / "chunks").iterdir(), key=lambda path: path.stat().st_size)
    os.truncate(chunk, 100)
    report = node.json(f"burn-in --simulate 1 {SOAK}", 2)
    assert report["reason_code"] == "unavailable" and file.name in report["reason"] and report["gpus"][0]["incidents"] == []


def test_a_folder_that_others_can_change_is_refused(node, make):
    file = make()
    for path in (file, file.parent / "chunks", file.parent, node.folder):
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        assert f"{path} can be written by other users" in node.run("serve --simulate 1 --capsules suite", 64).stderr
        path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(file, 65534, -1)
        assert "another user" in node.run("serve --simulate 1 --capsules suite", 64).stderr


def test_a_name_that_means_no_capsule_is_refused(node, make):
    make()
    for flags in ("--kernels capsule_x", "--capsules suite --kernels capsule_x", "--capsules suite --inject fault=nan,kernel=capsule_x"):
        assert "capsule_x" in node.run(f"burn-in --simulate 1 {flags}", 64).stderr
