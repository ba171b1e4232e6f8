"""Each model that --simulate can play: what is normal for it, and which checks speak for its tensor cores."""

import pytest
from harness import BINARY
from machine_code import CUOBJDUMP, cuobjdump

BROKEN = {
    "a100": ("nvlink_down", {"readings": {"nvlinks_up": 11}}),
    "l40s": ("pcie_width", {"readings": {"pcie_width": 8}}),
    "h100": ("xid", {"xids": [92]}),
    "h100-pcie": ("nvlink_down", {"readings": {"nvlinks_up": 8}}),
    "h100-nvl": ("power_limit", {"readings": {"power_limit_watts": 310}}),
    "h200": ("slow_memory", {"speed": 0.55}),
    "b200": ("fabric", {"readings": {"fabric_state": 3, "fabric_error": 23}}),
    "gb200": ("xid", {"xids": [157]}),
    "rtx-pro-6000": ("pcie_generation", {"readings": {"pcie_generation": 3}}),
}
QUICK = "--kernels fp32,memory,pcie,peer_copy,mma_bf16,mma_fp8,wgmma_fp8,gemm_fp4,gemm_mxfp8 --duration 5s --strict"


@pytest.mark.parametrize("profile", BROKEN)
def test_a_healthy_card_passes_strictly_and_a_broken_one_does_not(node, profile):
    code, fate = BROKEN[profile]
    healthy, broken = node.json(f"burn-in --simulate 2:{profile} {QUICK} {node.scenario(gpu1=fate)}", 1)["gpus"]
    assert (healthy["verdict"], healthy["warnings"], healthy["voted_instead"]) == ("pass", [], [])
    assert broken["reason_code"] == "below_spec" and code in [warning["code"] for warning in broken["health_warnings"]]
    assert ("gemm_fp4" not in healthy["not_applicable"]) == (profile in ("b200", "gb200", "rtx-pro-6000"))
    assert f"--simulate 2:{profile} " in str(broken["next_steps"])


def test_an_unknown_profile_is_refused_with_the_known_ones(node):
    assert "h100-pcie" in node.run("check --simulate 1:h101", 64).stderr
    assert "h100-pcie" in node.run(f"check --simulate 1 {node.scenario(gpu0={'profile': 'h101'})}", 64).stderr


@pytest.mark.parametrize(
    ("profile", "own", "library", "reason"),
    [
        ("a100", "mma_bf16", "gemm_bf16", "software_suspected"),
        ("b200", "mma_bf16", "gemm_bf16", "unresolved"),
        ("l40s", "mma_fp8", "gemm_fp8", "software_suspected"),
        ("h100", "mma_fp8", "gemm_fp8", "unresolved"),
    ],
)
def test_a_check_acquits_only_the_units_that_it_reaches(node, profile, own, library, reason):
    line = f"burn-in --simulate 1:{profile} --kernels {own},{library} --inject fault=stuck,kernel={library} --duration 4s"
    assert node.json(line, 2)["reason_code"] == reason


@pytest.mark.parametrize(("profile", "check", "reaches"), [("h100", "mma_bf16", True), ("h100", "rmsd", False), ("b200", "mma_bf16", False), ("b200", "gemm_fp4", True)])
def test_a_report_says_when_no_check_reaches_the_main_tensor_cores(node, profile, check, reaches):
    text = " ".join(node.run(f"check --simulate 1:{profile} --kernels {check}", 0).stdout.split())
    assert ("No selected check reaches the main tensor cores" not in text) == reaches


@pytest.mark.skipif(not CUOBJDUMP, reason="needs cuobjdump")
def test_no_kernel_calls_into_the_driver_for_a_bulk_copy():
    """Compute capability 12 does so for one that may go to another block, and the driver then takes gigabytes."""
    symbols = cuobjdump("-symbols", BINARY)
    assert "tensor_copy" in symbols and "__cuda_syscall" not in symbols
