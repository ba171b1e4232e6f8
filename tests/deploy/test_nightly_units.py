"""The timer and the service of the nightly burn-in."""

import re
import shlex
import subprocess
from pathlib import Path

from harness import BINARY

UNITS = Path(__file__).resolve().parents[2] / "deploy/systemd"
SERVICE = (UNITS / "gpusoak-burn-in.service").read_text().replace("\\\n", "")


def settings(text):
    return re.findall(r"^(\w+)=(.*)", text, re.MULTILINE)


def test_systemd_takes_both_units_without_a_warning(tmp_path):
    service, timer = tmp_path / "gpusoak-burn-in.service", tmp_path / "gpusoak-burn-in.timer"
    service.write_text(SERVICE.replace("ExecStart=gpusoak", f"ExecStart={BINARY}"))
    timer.write_text((UNITS / timer.name).read_text())
    command = ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no", service, timer]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_burn_in_has_the_daemon_s_user_folders_and_sandbox():
    def from_user_on(text):
        return settings(text[text.index("\nUser=") :].partition("[Install]")[0])

    assert from_user_on(SERVICE) == from_user_on((UNITS / "gpusoak.service").read_text())


def test_its_command_tests_only_idle_gpus_beside_a_daemon_and_a_busy_node_is_no_failure(node):
    config = node.folder / "gpusoak.toml"
    config.write_text('simulate = 2\nkernels = ["rmsd"]\n')
    daemon = node.start(f"serve --config {config} --duty 10%")
    unit = dict(settings(SERVICE))
    variables = dict(word.split("=") for word in shlex.split(unit["Environment"])) | {"GPUSOAK_DURATION": "2s"}
    line = re.sub(r"\$\{(\w+)\}", lambda found: variables[found[1]], unit["ExecStart"].removeprefix("gpusoak "))
    line = line.replace("/etc/gpusoak", str(node.folder)).replace("/var/lib/gpusoak", str(node.state))
    daemon.wait_for(lambda status: len(status["gpus"]) == 2)

    node.run("pause --hold job-1 --gpus 0", 0)
    held, idle = node.json(line, 0)["gpus"]
    assert (held["reason_code"], held["run_trials"], idle["verdict"]) == ("busy", 0, "pass")
    assert "PASS" in (node.state / "nightly-burn-in.html").read_text().upper()

    node.run("pause --hold job-2 --gpus 1", 0)
    assert node.json(line, int(unit["SuccessExitStatus"]))["reason_code"] == "busy"
