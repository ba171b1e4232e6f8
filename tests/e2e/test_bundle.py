"""The file for the vendor."""

import json
import re
import subprocess
import tarfile

from harness import BINARY

QUICK = "--kernels rmsd --duration 2s"


def bundle(node, choice):
    node.run(f"export --bundle b.tar.gz {choice}", 0)
    with tarfile.open(node.folder / "b.tar.gz") as archive:
        return {member.name.partition("/")[2]: archive.extractfile(member).read() for member in archive if member.isfile()}


def text_of(files):
    return " ".join(files["report.txt"].decode().replace("\\\n", "").split())


def serials(files):
    return [card["serial"] for card in json.loads(files["identity.json"])]


def test_the_bundle_has_one_cards_evidence_with_no_daemon(node):
    gpu = node.json(f"burn-in --simulate 2 {QUICK} --inject fault=bitflip,gpu=1", 1)["gpus"][1]
    incident = gpu["incidents"][0]["id"]
    for choice in ("--gpus 1", incident):
        files = bundle(node, choice)
        assert [card["serial"] for card in json.loads(files["identity.json"])] == [gpu["serial"]]
        assert [each["reason_code"] for each in json.loads(files["report.json"])["gpus"]] == ["mismatch"]
        assert b"FAIL [SIMULATED" in files["report.html"] and json.loads(files["history.json"])["gpus"][0]["days"][0]["failures"] > 0
    (node.folder / "incident.json").write_bytes(files[f"incidents/{incident}.json"])
    node.run("replay incident.json --simulate 1 --trials 5", 0)

    assert "unknown GPU '7'" in node.run("export --bundle b.tar.gz --gpus 7", 64).stderr and not (node.folder / "b.tar.gz").exists()
    node.run("export --bundle /dev/full", 70)
    node.run("status --html /dev/full --gpus 1", 1)


def test_it_says_how_to_repeat_the_fault_and_has_none_of_the_operators_steps(node):
    node.write_json("saved.json", node.json(f"burn-in --simulate 8 {QUICK} --inject fault=bitflip,gpu=3,sm=17,rate=0.2", 1))
    of_state = bundle(node, "--gpus 3")
    node.state = node.folder / "another"
    for files in (of_state, bundle(node, "--gpus 3 saved.json")):
        text = text_of(files)
        assert all(part in text for part in ["1 of its 8 GPUs", "on SM 17", "first failed at", "How to repeat it"]) and serials(files) == ["SIM000003"]
        assert not re.search("Drain|gpusoak clear|sacct|--state-dir|just now", text + files["report.html"].decode() + files["report.json"].decode())
        subprocess.run(["tar", "-xf", "b.tar.gz", "--strip-components=1"], cwd=node.folder, check=True)
        node.run(re.search(r"gpusoak (replay \S+)", text)[1] + " --simulate 1 --trials 5", 0)
    assert "isn't a usable report" in node.run("export --bundle b.tar.gz identity.json", 64).stderr


def test_a_corrupt_link_has_both_cards_and_its_time(node):
    node.write_json("saved.json", node.json("burn-in --simulate 4 --kernels rmsd,peer_copy --duration 3s --inject fault=bitflip,link=1-3", 1))
    for choice in ("--gpus 1", "--gpus 3 saved.json"):
        files = bundle(node, choice)
        text = text_of(files)
        assert serials(files) == ["SIM000001", "SIM000003"] and text.startswith("FAIL")
        assert all(part in text for part in ["from GPU 1 to GPU 3 corrupted data", "first corrupted data at 20", "--kernels peer_copy"])
        assert not re.search("unavailable|Failures|no daemon", text)


def test_a_card_below_its_limit_has_the_limit_and_the_others_their_last_verdict(node):
    line = f"burn-in --simulate 2 --kernels fp32 --duration 3s {node.scenario(gpu1={'speed': 0.5})}"
    node.run(f"{line} --at-least fp32=50T", 1)
    assert "Failures" not in text_of(bundle(node, "--gpus 1"))
    files = bundle(node, "")
    assert [gpu["verdict"] for gpu in json.loads(files["report.json"])["gpus"]] == ["pass", "fail"] and "missed the limit since 20" in text_of(files)
    node.state = node.folder / "the vendor's"
    assert node.json(f"{line} {re.search('--at-least [^ ]+', text_of(files))[0]}", 1)["gpus"][1]["reason_code"] == "below_spec"


def test_it_has_the_serial_numbers_of_the_board_and_the_chassis(node):
    folder = "/sys/class/dmi/id"
    node.confine(set_up=f"mount -t tmpfs none /sys/class; mkdir -p {folder}; echo B-1 >{folder}/board_serial; echo C-2 >{folder}/chassis_serial")
    node.write_json("saved.json", node.json(f"burn-in --simulate 1 {QUICK} --inject fault=bitflip", 1))
    of_state = bundle(node, "")
    node.binary = BINARY
    for files in (of_state, bundle(node, "saved.json")):
        assert "board B-1, chassis C-2" in text_of(files) and json.loads(files["identity.json"])[0]["chassis_serial"] == "C-2"
