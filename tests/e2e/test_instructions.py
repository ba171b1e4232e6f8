"""The walk over instructions: its machine code, and on simulated GPUs its counts, its faults and its reports."""

import json
import signal

import pytest
from harness import BINARY, wait_until
from machine_code import CUOBJDUMP, walk_loops

EX2 = "MUFU.EX2"


def by_name(gpu):
    return {instruction["name"]: instruction for instruction in gpu["instructions"]}


@pytest.mark.skipif(not CUOBJDUMP, reason="needs cuobjdump")
def test_each_row_became_its_form_as_often_as_it_is_counted(node):
    rows = node.json("list --instructions", 0)["instructions"]
    loops = walk_loops(BINARY, len(rows))
    if loops is None:
        pytest.skip("needs a build for Hopper")
    assert len(rows) >= 120
    assert {row["name"]: loop[row["name"]] for row, loop in zip(rows, loops) if loop[row["name"]] < row["per_round"]} == {}


def test_the_list_gives_each_instructions_check_pipe_and_rate(node):
    rows = {row["name"]: row for row in node.json("list --instructions", 0)["instructions"]}
    assert (rows[EX2]["check"], rows[EX2]["pipe"], rows[EX2]["job_rate"]) == ("approximate", "xu", 7.09e8)
    assert {row["check"] for row in rows.values()} <= {kernel["kernel"] for kernel in node.json("list", 0)["kernels"]}
    text = node.run("list --instructions --kernels shuffle", 0).stdout
    assert "SHFL.BFLY" in text and EX2 not in text


def test_a_first_pass_touches_every_instruction_and_says_how_hard(node):
    report = node.json("check --simulate 1", 0)
    gpu = report["gpus"][0]
    rates = {row["name"]: row["job_rate"] for row in node.json("list --instructions", 0)["instructions"]}
    assert set(by_name(gpu)) == set(rates)
    for name, instruction in by_name(gpu).items():
        assert instruction["exposure_seconds"] == pytest.approx(instruction["results_per_sm"] / max(rates[name], 1e8))
    least = by_name(gpu)[gpu["least_tried_instruction"]]
    assert 0 < gpu["exposure_seconds"] == least["exposure_seconds"] == min(row["exposure_seconds"] for row in gpu["instructions"])
    assert by_name(gpu)[EX2]["laps"] == by_name(gpu)[EX2]["results_per_sm"] / 128 / 2**32 and "laps" not in by_name(gpu)["FFMA"]
    lead = " ".join(node.run("check --simulate 1", 0).stdout.splitlines()[2:4])
    assert lead.startswith("Every instruction was tried as hard as ") and "of training. The least tried is " in lead


def test_the_walk_goes_on_after_a_restart_and_a_clear_whatever_the_seed(node):
    def first_failing_step():
        report = node.json(f"check {line} --inject fault=bitflip,sm=3,instruction={EX2}", 1)
        node.run("clear --simulate 1 --gpus 0", 0)
        return int(next(each for each in report["gpus"][0]["incidents"] if not each["cleared"])["seed"], 16)

    line = "--simulate 1 --kernels approximate --seed 1"
    first, second = (node.json(f"burn-in {line} --duration 1s", 0)["gpus"][0] for _ in range(2))
    assert all(by_name(second)[name]["results_per_sm"] > before["results_per_sm"] for name, before in by_name(first).items())
    assert second["kernels"][0]["rarest_defect_seen"] < 0.8 * first["kernels"][0]["rarest_defect_seen"]

    steps = by_name(second)[EX2]["results_per_sm"] / 128 / 2048
    resumed, before_clear = first_failing_step(), first_failing_step()
    assert steps == resumed < before_clear
    counted = by_name(node.json(f"check {line}", 0)["gpus"][0])[EX2]["results_per_sm"] / 128 / 2048
    assert 0 < counted <= first_failing_step() - before_clear


def test_the_gaps_between_jobs_add_up_and_the_metrics_go_by_pipe(node):
    daemon = node.start("serve --simulate 1 --kernels fp32")
    exposure = 0
    for _ in range(3):
        daemon.wait_for(lambda status: status["gpus"] and status["gpus"][0]["exposure_seconds"] > exposure)
        node.run("pause --simulate 1", 0)
        paused = daemon.status()["gpus"][0]
        assert paused["exposure_seconds"] > exposure
        exposure = paused["exposure_seconds"]
        node.run("resume --simulate 1", 0)
    scrape = wait_until(lambda: (each := daemon.scrape()).values("exposure_seconds") and each)
    assert sorted(labels["pipe"] for name, labels, _ in scrape.samples if name == "exposure_seconds") == ["alu", "fma"]
    assert "FFMA" not in scrape.text
    daemon.finish(signal.SIGTERM)
    assert node.json("check --simulate 1 --kernels fp32", 0)["gpus"][0]["exposure_seconds"] > exposure


@pytest.mark.parametrize(("name", "check", "operands"), [(EX2, "approximate", 1), ("DFMA", "fp64", 3), ("SHFL.BFLY", "shuffle", 2)])
def test_a_fault_in_one_instruction_is_narrowed_named_and_replayed(node, name, check, operands):
    fault = f"--inject fault=stuck,gpu=1,sm=17,instruction={name}"
    healthy, gpu = node.json(f"burn-in --simulate 2 --duration 2s --kernels {check},fp16 {fault}", 1)["gpus"]
    incident = gpu["incidents"][0]
    assert (incident["kernel"], incident["instruction"], len(incident["operands"])) == (check, name, operands)
    assert incident["sms"] == gpu["suspect_sms"] == [17] and healthy["verdict"] == "pass"
    assert f"lane {incident['lane']} of SM 17" in incident["text"] and incident["operands"][0] in incident["text"]
    assert [(row["name"], row["suspect_sms"], row["wrong_lanes"]) for row in gpu["instructions"] if "wrong_lanes" in row] == [(name, [17], [incident["lane"]])]
    assert [each["kernel"] for each in gpu["kernels"] if each["failures"]] == [check]

    again = node.json(f"replay {incident['id']} --simulate 2 --trials 3 {fault}", 1)
    assert (again["failures"], again["mismatch"]["operands"], again["diagnosis"]["suspect_sms"]) == (3, incident["operands"], [17])
    assert node.json(f"replay {incident['id']} --simulate 2 --trials 3", 0)["trials"] == 3

    for change, message in [({"instruction": "FOO"}, "no instruction 'FOO'"), ({"extent": 2**31}, "1 to 2048 steps")]:
        (node.folder / "bad.json").write_text(json.dumps({**incident, **change}))
        assert message in node.run("replay bad.json --simulate 1", 64).stderr


def test_faults_in_many_instructions_name_each_sm_with_its_own(node):
    planted = {"FFMA": 2, "FADD": 3, "FSEL": 5, "PRMT": 7, "IMAD": 11, "MUFU.TANH": 13, "UIADD3": 17, "HMUL2": 19, "FMNMX": 23}
    faults = " ".join(f"--inject fault=bitflip,sm={sm},instruction={name}" for name, sm in planted.items())
    run = node.start(f"serve --simulate 1 --kernels fp32,integer,approximate,fp16,min_max {faults}")
    gpu = run.wait_for(lambda status: status["gpus"] and len(status["gpus"][0]["suspect_sms"]) >= len(planted), 60)["gpus"][0]
    assert {row["name"]: row["suspect_sms"] for row in gpu["instructions"] if "wrong_lanes" in row} == {name: [sm] for name, sm in planted.items()}


def test_the_same_wrong_bits_on_every_gpu_blame_the_software(node):
    run = node.start("serve --simulate 2 --kernels fp32 --inject fault=stuck,sm=4,instruction=FADD")
    run.wait_for(lambda status: [gpu["reason_code"] for gpu in status["gpus"]] == ["software_suspected"] * 2)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("instruction=MUFU.EX3", "did you mean 'MUFU.EX2'"), ("instruction=FFMA,kernel=fp64", "FFMA belongs to fp32"), ("instruction=FFMA,link=0-1", "a link runs only")],
)
def test_a_wrong_injection_is_refused(node, spec, message):
    assert message in node.run(f"check --simulate 2 --inject fault=bitflip,{spec}", 64).stderr
