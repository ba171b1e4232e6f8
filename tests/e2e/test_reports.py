"""What the terminal shows, the next steps, and the bundle."""

import os
import re
import shlex
import subprocess
import tarfile

from harness import BINARY

QUICK = "--kernels rmsd --duration 2s"
HOT = {"readings": {"temperature_celsius": 95, "slowdown_temperature_celsius": 90}}


def fitting(result):
    assert max(map(len, result.stdout.splitlines())) <= 80, result.stdout
    return result.stdout


def test_the_headline_gives_each_gpu_its_own_reason(node):
    line = f"burn-in --simulate 4 --expect-gpus 4 {QUICK}"
    node.scenario(gpu1=HOT, gpu2={"absent": True})
    headline = fitting(node.run(f"{line} --scenario scenario.json", 2)).splitlines()[0]
    assert headline == "INCONCLUSIVE [SIMULATED]: GPU 1: too hot (limit 90 C); a GPU missing"
    node.scenario(gpu0={"xids": [79]}, gpu1={"xids": [48]}, gpu3={"absent": True})
    headline = fitting(node.run(f"{line} --scenario scenario.json", 1)).splitlines()[0]
    assert headline == "FAIL [SIMULATED]: GPU 0: lost; GPU 1: xid; GPU 3: missing"


def test_a_headline_that_would_be_too_long_keeps_the_failures(node):
    scenes = {"gpu0": HOT, "gpu1": {"start_error": "no"}, "gpu2": {"processes": ["a"]}, "gpu3": {"readings": {"row_remap_pending": 1}}}
    scenario = node.scenario(**scenes, **{f"gpu{i}": {"xids": [48]} for i in range(4, 10)})
    text = fitting(node.run(f"burn-in --simulate 12 {QUICK} --kernels peer_copy {scenario}", 1))
    assert text.startswith("FAIL [SIMULATED]: GPU 4-9: xid; GPU 0: too hot (limit 90 C); +3 more\n") and text.count("What to do:") == 10


def test_the_next_steps_work_as_they_are_printed(node):
    node.state = node.folder / "a state's folder"
    daemon = node.start("serve --simulate 2 --kernels rmsd --inject fault=bitflip,gpu=1")
    daemon.wait_for_verdict("fail")
    text = node.run("status", 1).stdout.replace("\\\n", "")
    commands = re.findall(r"^ +(gpusoak (\S+) .*)", text, re.M)
    assert [name for _, name in commands] == ["history", "export", "pause", "replay", "resume", "clear", "burn-in"]
    environment = node.environment | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    for command, name in commands:
        command += f" {QUICK}" if name == "burn-in" else " --trials 10" if name == "replay" else ""
        if name == "clear":
            node.run("pause", 0)
        assert subprocess.run(command, shell=True, cwd=node.folder, env=environment, capture_output=True).returncode == 0, command
    assert tarfile.is_tarfile(node.folder / "gpu1.tar.gz")


def test_every_command_fits_80_columns_and_writes_rates_in_one_way(node):
    node.state = node.folder / "s"
    fault = "--inject fault=bitflip,rate=0.01"
    report = node.json(f"burn-in --simulate 1 {QUICK} {fault}", 1)
    node.write_json("node1.json", report)
    incident = report["gpus"][0]["incidents"][0]["id"]
    lines = ["list", "history", "summarize node1.json", f"replay {incident} {fault} --trials 999", "sweep rmsd --trials 2", "selftest --kernels rmsd"]
    outputs = [fitting(node.run(f"{line} --simulate 1")) for line in lines]
    assert "GPU 0" in outputs[2] and " 1 in " in outputs[3]
    assert not re.search(r"\de-\d\d|\d%(?! interval)", "".join(outputs[1:]))


def test_each_help_lists_what_matters_and_its_example_is_accepted(node):
    node.state = None
    commands = re.findall(r"^  ([a-z-]+)  ", fitting(node.run("--help", 0)), re.M)
    helps = {command: fitting(node.run(f"{command} --help", 0)) for command in commands}
    assert len(commands) == 17 and "--kernels" in helps["burn-in"] and "--kernels" not in helps["pause"] and "Arguments:" in helps["replay"]
    for text in helps.values():
        example = text.partition("Example:\n  gpusoak ")[2].replace("\\\n", "")
        # The config is read last of all, so nothing before it was refused.
        assert "can't read none.toml" in node.run(example.replace(" ", " --config none.toml ", 1), 64).stderr
    assert re.search(r"CUDA 1\d\.\d.* driver 5\d\d .*\n.*sm_\d\d", node.run("--version", 0).stdout)


def test_options_that_do_not_matter_are_still_accepted(node):
    node.run("pause --kernels rmsd --seed 1 --listen 127.0.0.1:1 --exclude ssd", 0)


def test_gpus_are_named_by_all_or_by_the_start_of_a_uuid(node):
    uuids = ["GPU-1cb5ec81-0000-0000-0000-000000000000", "GPU-1cb9f000-0000-0000-0000-000000000000"]
    line = f"check --simulate 2 --kernels rmsd {node.scenario(gpu0={'uuid': uuids[0]}, gpu1={'uuid': uuids[1]})}"
    for name, indices in [("all", [0, 1]), ("GPU-1cb9", [1]), ("1CB5EC", [0])]:
        assert [gpu["gpu"] for gpu in node.json(f"{line} --gpus {name}", 0)["gpus"]] == indices
    for command in (line, "clear --simulate 2"):
        assert all(uuid in node.run(f"{command} --gpus GPU-1cb", 64).stderr for uuid in uuids)
    assert len(node.json("clear --simulate 2 --gpus all", 0)["cleared"]) == 2


def commands_in(steps, name):
    return [command for step in steps for command in step["commands"] if command.startswith(f"gpusoak {name}")]


def test_a_command_that_tests_again_keeps_the_options_that_the_verdict_rests_on(node):
    (node.folder / "site.toml").write_text('exclude = ["ssd"]\nstrict = true\n')
    line = f"burn-in --simulate 2 --expect-gpus 3 --config site.toml {QUICK} --at-most temperature_celsius=200 --seed 1 --html a.html"
    report = node.json(f"{line} --inject fault=bitflip,gpu=1", 1)
    kept = "--at-most temperature_celsius=200 --duration 2s --exclude ssd --expect-gpus 3 --kernels rmsd --strict --simulate 2"
    for steps in (report["next_steps"], report["gpus"][1]["next_steps"], node.json("status --simulate 2", 1)["gpus"][1]["next_steps"]):
        assert commands_in(steps, "burn-in") == [f"gpusoak burn-in {kept} --state-dir {node.state}"]


def test_a_node_that_lacks_a_card_or_a_driver_gets_a_next_step(node):
    assert "lspci -d 10de:" in fitting(node.run("check --simulate 1 --kernels rmsd --expect-gpus 2", 2))
    node.use_fake_driver(loaded=False)
    report = node.json("check", 2)
    assert report["problem"]["cause"] == "no_driver" and "Install NVIDIA's driver" in report["next_steps"][0]["text"]


def test_a_paused_card_has_the_command_that_resumes_it(node):
    daemon = node.start("serve --simulate 1 --kernels rmsd")
    daemon.wait_for_verdict("pass")
    node.run("pause", 0)
    node.run("pause --hold repair", 0)
    commands = commands_in(node.json("status", 0)["gpus"][0]["next_steps"], "resume")
    assert len(commands) == 2 and "repair" not in daemon.get("/status.json")
    for command in commands:
        subprocess.run([BINARY, *shlex.split(command)[1:]], check=True, capture_output=True)
    assert daemon.holds() == [[]]


def test_the_limit_for_which_testing_paused_outlasts_its_reading(node):
    daemon = node.start(f"serve --simulate 1 --kernels rmsd {node.scenario(gpu0=HOT)}")
    daemon.wait_for(lambda status: any("paused for" in warning for gpu in status["gpus"] for warning in gpu["warnings"]))
    node.scenario(gpu0={"readings": {"temperature_celsius": 50, "slowdown_temperature_celsius": 0}})
    assert any(warning.endswith("the limit is 90 C") for warning in daemon.wait_for_verdict("pass")["gpus"][0]["warnings"])
