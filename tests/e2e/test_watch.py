"""What the driver says, and what it means when it says nothing. The real NVML code runs against a stand-in."""

import os
import signal
import time

import pytest
from harness import wait_until

XID, UNAVAILABLE = 0x8, 0x4000
LOST, RESET_REQUIRED, UNKNOWN = 15, 16, 999
JOB = {"compute": [42]}


def uuid(number):
    return f"GPU-00000000-0000-0000-0000-00000000000{number}"


def reasons(status):
    return [gpu["reason_code"] for gpu in status["gpus"]]


@pytest.fixture
def passed(node):
    """Two cards with a stored pass. The stand-in runs no kernels, so they earn it as simulated ones."""
    scenario = node.scenario(gpu0={"uuid": uuid(0)}, gpu1={"uuid": uuid(1)})
    node.run(f"burn-in --simulate 2 --kernels rmsd --duration 0.7s {scenario}", 0)
    (node.state / "simulated.db").rename(node.state / "state.db")
    node.use_fake_driver(gpus=[JOB, JOB])

    def start():
        daemon = node.start("serve --kernels rmsd --idle-after 1s")
        daemon.wait_for_verdict("pass")
        return daemon

    return start


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"error": LOST}, "lost"),
        ({"events": [[UNAVAILABLE, 0]]}, "lost"),
        ({"events": [[UNAVAILABLE, 48]]}, "xid"),
        ({"events": [[XID, 119]]}, "needs_reset"),
        ({"events": [[XID, 120]]}, "needs_reset"),
        ({"events": [[XID, 167]]}, "needs_reset"),
        ({"events": [[XID, 175]]}, "needs_reset"),
        ({"error": RESET_REQUIRED}, "needs_reset"),
        ({"events": [[XID, 62]]}, "needs_reset"),
        ({"events": [[XID, 154]], "recovery_action": 2}, "needs_reset"),
        ({"events": [[XID, 63]], "retirement_pending": 1}, "needs_reset"),
        ({"events": [[XID, 94]], "sram_worn": 1}, "worn"),
        ({"events": [[XID, 94]], "unrepairable": 1}, "worn"),
        ({"events": [[XID, 160]], "channel_repair": 1}, "needs_reset"),
    ],
)
def test_the_driver_is_heard_under_a_job(node, passed, change, reason):
    daemon = passed()
    node.use_fake_driver(gpus=[{**JOB, "events": [[XID, 13], [XID, 92], [XID, 154]], "recovery_action": 0}, {**JOB, **change}])
    assert reasons(daemon.wait_for(lambda s: s["verdict"] != "pass")) == ["", reason]


def test_trouble_on_the_fabric_is_a_warning_and_no_fabric_is_none(node):
    healthy = 0x1AA
    fabrics = [(0, 23, 1), (3, 0, healthy), (3, 23, healthy), (2, 0, 0), (3, 0, healthy - 1), (3, 0, healthy + 0x300), (1, 0, 0)]
    node.use_fake_driver(gpus=[{**JOB, "fabric_state": state, "fabric_error": error, "fabric_health": mask} for state, error, mask in fabrics])

    def warned(status):
        return [any(warning["code"] == "fabric" for warning in gpu["health_warnings"]) for gpu in status["gpus"]]

    status = node.start("serve --kernels rmsd").wait_for(lambda status: any(warned(status)))
    assert warned(status) == [False, False, True, True, True, True, True]


@pytest.mark.parametrize(("action", "step"), [(1, "reset the GPU"), (2, "reboot it"), (3, "between GPUs"), (4, "let those that run finish"), (9, "the driver names")])
def test_each_recovery_action_has_its_own_step(node, action, step):
    node.use_fake_driver(gpus=[{**JOB, "recovery_action": action}])
    (gpu,) = node.start("serve --kernels rmsd").wait_for(lambda status: reasons(status) == ["needs_reset"])["gpus"]
    assert step in gpu["next_steps"][0]["text"] and ("newer than this gpusoak" in gpu["reason"]) == (action == 9)


def test_a_corrupt_inforom_spent_pages_and_a_late_nvlink_are_warnings(node):
    cards = [{}, {"errors": {"inforom": 14}}, {"errors": {"inforom": 3}, "retired_pages": 62}, {"retired_pages": 63}]
    cards.append({"nvlink_count": 36, "nvlinks": [1] * 35 + [0], "model": "later"})
    node.use_fake_driver(gpus=[{**JOB, **card} for card in cards])
    status = node.start("serve --kernels rmsd").wait_for(lambda status: status["gpus"][4]["health_warnings"])
    codes = [[warning["code"] for warning in gpu["health_warnings"]] for gpu in status["gpus"]]
    assert codes == [[], ["inforom"], [], ["remapped_rows"], ["nvlink_down"]]


@pytest.mark.parametrize(("version", "size"), [("535.54.03", 32), ("535.86.10", 32), ("535.104.05", 24), ("550.54.15", 24)])
def test_each_drivers_records_of_processes_are_read_at_their_size(node, version, size):
    node.use_fake_driver(gpus=[{"compute": [2, 7], "mps": [2]}, {"compute": [7, 7, 7]}], mps_server=7, version=version, process_bytes=size)
    daemon = node.start("serve --kernels rmsd")
    wait_until(lambda: "GPU 1: its worker" in daemon.log)
    assert daemon.status()["gpus"][0]["state"] == "yielded"


class KernelLog:
    def __init__(self, node):
        self.file = node.confine("kmsg") / "kmsg"
        self.lines = 0

    def write(self, text, seconds_ago=100):
        self.lines += 1
        with self.file.open("a") as file:
            print(f"4,{self.lines},{max(0, int((time.monotonic() - seconds_ago) * 1e6))},-;NVRM: {text}", file=file)

    def xid(self, gpu, number, seconds_ago=100):
        self.write(f"Xid (PCI:0000:0{gpu}:00): {number}, pid=1, name=x", seconds_ago)


def test_xids_from_before_the_start_count_unless_the_card_has_been_reset_since(node):
    log = KernelLog(node)
    log.xid(0, 48)
    log.write("loading NVIDIA UNIX Open Kernel Module")
    fates = [(13, {}), (48, {}), (119, {}), (119, {"recovery_action": 0}), (79, {}), (94, {"recovery_action": 0})]
    for gpu, (xid, _) in enumerate(fates):
        log.xid(gpu, xid)
    node.use_fake_driver(gpus=[{**JOB, **card} for _, card in fates])
    status = node.start("serve --kernels rmsd").wait_for(lambda status: status["gpus"][5]["health_warnings"])
    assert reasons(status) == ["busy", "xid", "needs_reset", "busy", "busy", "busy"]
    assert [gpu["drain"] for gpu in status["gpus"]] == [False, True, True, False, False, False]
    events = wait_until(lambda: node.json("history", 0)["gpus"][0]["events"])
    assert [event["code"] for event in events] == ["xid_48"] and "has been reset since" in events[0]["text"]


def test_a_logged_xid_counts_once_whether_it_was_heard_or_cleared(node):
    log = KernelLog(node)

    def start(**second):
        node.use_fake_driver(gpus=[JOB, {**JOB, **second}])
        daemon = node.start("serve --kernels rmsd")
        daemon.wait_for(lambda status: status["seconds"] > 1.2)
        return daemon

    def counts(daemon):
        return [sum(daemon.scrape().values("xids_total", gpu=gpu)) for gpu in (0, 1)]

    log.xid(0, 48)
    daemon = start()
    log.xid(1, 92, 0)
    node.use_fake_driver(gpus=[JOB, {**JOB, "events": [[XID, 92]]}])
    seen = daemon.wait_for(lambda status: status["gpus"][1]["health_warnings"])["seconds"]
    daemon.wait_for(lambda status: status["seconds"] > seen + 1.2)
    assert counts(daemon) == [1, 1]
    daemon.finish(signal.SIGTERM)

    log.xid(0, 95, 1)
    node.run("clear --gpus 0", 0)
    daemon = start()
    assert counts(daemon) == [0, 0] and reasons(daemon.status()) == ["busy", "busy"]
    daemon.finish(signal.SIGTERM)
    log.xid(0, 95, 0)
    assert reasons(start().status()) == ["xid", "busy"]


def test_a_card_that_is_lost_at_the_start_is_known_by_its_index(node, passed):
    node.use_fake_driver(gpus=[JOB, {"lost": True}])
    status = node.start("serve --kernels rmsd").status()
    assert [(gpu["uuid"], gpu["reason_code"]) for gpu in status["gpus"]] == [(uuid(0), ""), (uuid(1), "lost")]


def test_errors_leave_a_card_unwatched_and_alone_until_they_end(node, passed):
    node.use_fake_driver(gpus=[JOB, JOB, {"errors": {"register": UNKNOWN}}])
    daemon = node.start("serve --kernels rmsd --idle-after 1s")
    daemon.wait_for(lambda s: reasons(s)[:2] == ["", ""])
    node.use_fake_driver(gpus=[{**JOB, "errors": {"temperature": UNKNOWN}}, {"errors": {"compute": UNKNOWN}}, {"errors": {"register": UNKNOWN}}])
    daemon.wait_for(lambda s: reasons(s) == ["unwatched"] * 3)
    assert daemon.scrape().sum("gpu_unwatched") == 3 and "its worker" not in daemon.log

    node.use_fake_driver(gpus=[JOB, JOB, {**JOB, "events": [[XID, 48]]}])
    daemon.wait_for(lambda s: reasons(s) == ["", "", "xid"])


def test_a_blocked_driver_is_unwatched_and_delays_no_scrape_and_no_stop(node, passed):
    daemon = passed()
    node.use_fake_driver(gpus=[JOB, JOB], blocks=True)
    wait_until(lambda: daemon.scrape().sum("gpu_inconclusive", reason="unwatched") == 2)
    assert daemon.finish(signal.SIGTERM)[0] == 0


def test_a_failing_wait_for_events_is_unwatched(node, passed):
    daemon = passed()
    node.use_fake_driver(gpus=[JOB, JOB], wait_status=UNKNOWN)
    daemon.wait_for(lambda s: reasons(s) == ["unwatched"] * 2)
    node.use_fake_driver(gpus=[JOB, {**JOB, "events": [[XID, 48]]}])
    daemon.wait_for(lambda s: reasons(s) == ["", "xid"])


def test_a_blind_spell_voids_a_burn_in_and_stops_its_load(node):
    run = node.start(f"burn-in --simulate 2 --kernels rmsd {node.scenario()}")
    run.wait_for_verdict("pass")
    node.scenario(gpu1={"readings_error": "no answer"})
    run.wait_for(lambda s: s["gpus"][1]["state"] == "unavailable")
    node.scenario()
    assert reasons(run.wait_for(lambda s: s["gpus"][1]["state"] == "testing")) == ["", "unwatched"]


@pytest.mark.parametrize(("command", "reason"), [("burn-in", "unwatched"), ("serve", "")])
def test_a_monitor_that_is_replaced_at_once_still_leaves_a_gap(node, command, reason):
    run = node.start(f"{command} --simulate 2 --kernels rmsd")
    run.wait_for_verdict("pass")
    (monitor,) = run.children("monitor")
    os.kill(monitor, signal.SIGKILL)
    wait_until(lambda: set(run.children("monitor")) - {monitor})
    assert reasons(run.wait_for(lambda s: s["gpus"][0]["state"] == "testing")) == [reason] * 2


def test_it_steps_aside_for_graphics_and_mps_clients_but_not_for_an_idle_server(node):
    node.use_fake_driver(gpus=[{"graphics": [1]}, {"compute": [7], "mps": [2]}, {"compute": [7]}], mps_server=7)
    daemon = node.start("serve --kernels rmsd")
    wait_until(lambda: "GPU 2: its worker" in daemon.log)
    assert [gpu["state"] for gpu in daemon.status()["gpus"][:2]] == ["yielded"] * 2


def test_the_slowdown_temperature_follows_from_the_margins(node):
    node.use_fake_driver(gpus=[{**JOB, "temperature": 40, "margin": 47, "slowdown_margin": -2}])
    assert node.start("serve").scrape().sum("slowdown_temperature_celsius") == 89


def test_indices_close_up_when_a_card_vanishes(node, passed):
    daemon = passed()
    node.use_fake_driver(gpus=[{**JOB, "absent": True}, {**JOB, "temperature": 55}])
    status = daemon.wait_for(lambda s: s["verdict"] != "pass")
    assert {gpu["uuid"]: (gpu["gpu"], gpu["reason_code"]) for gpu in status["gpus"]} == {uuid(0): (0, "missing"), uuid(1): (0, "")}
    assert daemon.scrape().values("temperature_celsius", UUID=uuid(1)) == [55]


def test_a_simulated_card_that_comes_later_is_tested(node):
    daemon = node.start(f"serve --simulate 2 --kernels rmsd --gpus 0,1 {node.scenario(gpu1={'absent': True})}")
    assert daemon.status()["reason_code"] == "missing"
    node.scenario()
    assert len(daemon.wait_for_verdict("pass")["gpus"]) == 2


def test_a_cuda_that_is_not_ready_is_named_and_waited_for(node, passed):
    node.environment["CUDA_VISIBLE_DEVICES"] = "0,1"
    node.use_fake_driver(gpus=[JOB, JOB], cuda_start=802)
    daemon = node.start("serve --kernels rmsd")
    assert "fabricmanager" in daemon.status()["reason"]
    time.sleep(0.5)
    node.use_fake_driver(gpus=[JOB, JOB])
    daemon.wait_for_verdict("pass")


def test_a_missing_cuda_library_is_not_called_an_old_driver(node):
    node.use_fake_driver(gpus=[{}], cuda_error=12)
    (node.folder / "driver/libcuda.so.1").unlink()
    (node.folder / "driver/libcuda.so.1").write_text("no library")
    assert "CUDA library can't be loaded" in node.json("burn-in", 2)["reason"]
