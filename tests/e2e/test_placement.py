"""The search for the SM that a library's or a capsule's failures follow, on simulated GPUs."""

import signal

import pytest

GEMM = "--simulate 1 --kernels gemm_bf16"


def diagnosis(status, gpu=0):
    incidents = status["gpus"][gpu]["incidents"] if status["gpus"] else []
    return (incidents[0]["diagnosis"] if incidents else None) or {"follows": None}


def wait_until_it_follows(daemon, what, gpu=0):
    return daemon.wait_for(lambda status: diagnosis(status, gpu)["follows"] == what, 90)


def test_a_librarys_sm_is_found_across_restarts_and_overrules_blame_on_software(node):
    line = f"serve {GEMM} --inject fault=stuck,sm=17"
    first = node.start(line)
    assert wait_until_it_follows(first, "searching")["verdict"] == "inconclusive"
    first.finish(signal.SIGTERM)
    second = node.start(line)
    found = diagnosis(wait_until_it_follows(second, "sm"))
    assert found["suspect_sms"] == [17] and "wrong with it, and 0 of" in found["text"]
    assert second.wait_for_verdict("fail")["gpus"][0]["suspect_sms"] == [17]
    second.finish(signal.SIGTERM)
    assert node.json("status --simulate 1", 1)["gpus"][0]["suspect_sms"] == [17]


def test_a_fault_of_the_whole_card_names_no_sm(node):
    status = wait_until_it_follows(node.start(f"serve {GEMM} --inject fault=bitflip"), "whole_gpu")
    assert status["gpus"][0]["suspect_sms"] == [] and "any single SM" in diagnosis(status)["text"]


def test_an_sm_that_the_card_lacks_spoils_nothing(node):
    assert node.json(f"burn-in {GEMM} --duration 2s --inject fault=bitflip,sm=99", 0)["gpus"][0]["failures"] == 0


@pytest.mark.parametrize("flaw, follows, verdict", [("none", "sm", "fail"), ("cooperative", "unconfinable", "inconclusive")])
def test_a_capsules_sm_is_found_and_needs_no_witness(node, make, flaw, follows, verdict):
    file = make(flaw)
    node.run("qualify suite --simulate 1", 0)
    daemon = node.start(f"serve --simulate 1 --capsules {file.parent} --kernels 'capsule_*' --inject fault=nan,sm=5,rate=0.2")
    wait_until_it_follows(daemon, follows)
    assert daemon.wait_for_verdict(verdict)["gpus"][0]["suspect_sms"] == ([5] if follows == "sm" else [])


def test_a_capsule_gets_a_second_opinion(node, make):
    file = make()
    node.run("qualify suite --simulate 2", 0)
    daemon = node.start(f"serve --simulate 2 --capsules {file.parent} --kernels 'capsule_*' {node.scenario(gpu1={})}")
    daemon.wait_for(lambda status: status["gpus"] and all(gpu["trials"] > 200 for gpu in status["gpus"]))
    node.scenario(gpu1={"inject": "fault=nan"})
    assert daemon.wait_for_verdict("fail")["gpus"][1]["incidents"][0]["second_opinions"] == {"asked": 1, "answered": 1, "same_wrong_bits": 0}
