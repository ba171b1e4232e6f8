"""The link checks on simulated nodes: topologies, blame and stepping aside."""

import itertools
import signal
from xml.etree import ElementTree

import pytest
from harness import is_alive, wait_until

LINKS = "--kernels 'rmsd,peer_*' --duration 1s"


def verdicts(report):
    return [gpu["reason_code"] or gpu["verdict"] for gpu in report["gpus"]]


def pairs(report, state):
    return [(link["from"], link["to"]) for link in report["links"] if link["state"] == state]


def test_a_burn_in_covers_every_ordered_pair(node):
    report = node.json(f"burn-in --simulate 8 {LINKS} --junit links.xml", 0)
    assert pairs(report, "ok") == list(itertools.permutations(range(8), 2))
    for link in report["links"]:
        assert link["kernels"].keys() == {"peer_copy", "peer_access"} and link["trials"] > 0 == link["failures"]
        assert link["kernels"]["peer_copy"]["bytes_per_second"] > 0
    assert len(ElementTree.parse(node.folder / "links.xml").getroot()[-1]) == 56


def test_the_matrix_shows_a_slow_card_and_pairs_without_peer_access(node):
    scenario = node.scenario(gpu1={"speed": 0.5}, gpu3={"peer_access": False, "readings": {"nvlinks": 0}, "model": "Other"})
    text = node.run(f"burn-in --simulate 4 {LINKS} {scenario}", 0).stdout
    rows = [line.split()[3:] for line in text.splitlines() if line.startswith("from GPU")]
    assert rows == [["-", "185", "370", "n/a"], ["185", "-", "185", "n/a"], ["370", "185", "-", "n/a"], ["n/a", "n/a", "n/a", "-"]]


def test_a_single_gpu_has_no_links_unless_it_is_paired_with_itself(node):
    assert node.json(f"burn-in --simulate 1 {LINKS}", 0)["links"] == []
    assert pairs(node.json(f"burn-in --simulate 1 {LINKS} --loopback", 0), "ok") == [(0, 0)]
    assert node.json("burn-in --simulate 1 --kernels peer_copy", 2)["reason_code"] == "untested"


def test_more_cards_than_one_can_have_as_peers(node):
    assert len(pairs(node.json("burn-in --simulate 16 --kernels peer_copy --duration 1s", 0), "ok")) == 240


def test_peer_access_that_fails_to_start_is_no_pass(node):
    report = node.json(f"burn-in --simulate 2 {LINKS} {node.scenario(gpu1={'peer_error': 'mapping failed'})}", 2)
    assert verdicts(report) == ["unavailable"] * 2 and "mapping failed" in report["reason"] and len(pairs(report, "failed_to_start")) == 2


def test_a_link_worker_that_cannot_start_is_no_pass(node):
    report = node.json(f"burn-in --simulate 2 --kernels peer_copy --duration 1s {node.scenario(gpu1={'start_error': 'no context'})}", 2)
    assert verdicts(report) == ["unavailable"] * 2 and "no context" in report["reason"]


@pytest.mark.parametrize("fault", ["bitflip", "nan", "stuck", "dropped", "crash", "hang"])
def test_one_bad_link_is_named_and_fails_no_card(node, fault):
    corrupts = fault not in ("crash", "hang")
    report = node.json(f"burn-in --simulate 4 {LINKS} --hang-timeout 1 --inject fault={fault},link=2-1", 1 if corrupts else 2)
    assert verdicts(report) == ["pass", "unresolved", "unresolved", "pass"] and "link from GPU 2 to GPU 1" in report["reason"]
    assert [gpu["drain"] for gpu in report["gpus"]] == [False, corrupts, corrupts, False] and report["drain"] == corrupts
    assert pairs(report, "corrupt") == ([] if fault in ("crash", "hang") else [(2, 1)])
    assert {(0, 3), (3, 0)} <= set(pairs(report, "ok"))


def test_a_card_whose_links_fail_with_several_partners_is_blamed_alone(node):
    report = node.json(f"burn-in --simulate 8 {LINKS} --inject fault=bitflip,link=2-5 --inject fault=bitflip,link=6-2,rate=0.1", 1)
    assert verdicts(report) == ["link_mismatch" if i == 2 else "pass" for i in range(8)] and "GPUs 5, 6" in report["reason"]


@pytest.mark.parametrize("count", [2, 4])
def test_nobody_is_blamed_when_every_link_fails(node, count):
    report = node.json(f"burn-in --simulate {count} {LINKS} --inject fault=bitflip,kernel=peer_copy", 1)
    assert verdicts(report) == ["unresolved"] * count


def test_a_corrupt_link_fails_the_node_until_either_card_is_cleared(node):
    headline = node.run(f"burn-in --simulate 3 {LINKS} --inject fault=bitflip,link=0-1", 1).stdout.splitlines()[0]
    assert headline.startswith("FAIL") and headline.endswith("GPU 0,1 of 3: corrupt link")
    report = node.json(f"burn-in --simulate 3 {LINKS}", 1)
    first, second, _ = (gpu["serial"] for gpu in report["gpus"])
    assert report["reason_code"] == "link_mismatch" and report["reason"].endswith(f"{first} and {second}") and first != second
    assert verdicts(report) == ["unresolved", "unresolved", "pass"]
    assert node.json("status", 1)["reason"] == node.json("status --gpus 1", 1)["reason"] == report["reason"]
    assert not node.json("status --gpus 2", 2)["drain"]
    node.run("clear --simulate 3 --gpus 1", 0)
    assert not node.json(f"burn-in --simulate 3 {LINKS}", 0)["drain"]


def test_serve_tests_the_links_of_idle_gpus_and_passes_without_the_others(node):
    daemon = node.start(f"serve --simulate 3 --kernels 'rmsd,peer_*' --idle-after 1s {node.scenario(gpu2={'processes': ['python']})}")
    daemon.wait_for(lambda status: pairs(status, "ok") == [(0, 1), (1, 0)] and verdicts(status) == ["pass", "pass", "busy"])
    scrape = daemon.scrape()
    assert scrape.sum("link_bandwidth_bytes_per_second", gpu=0, peer=1, kernel="peer_copy") == 370e9
    assert scrape.sum("link_trials_total") > 0 == scrape.sum("link_failures_total") == scrape.sum("link_unavailable")
    wait_until(lambda: daemon.scrape().sum("trials_total", gpu=0) > scrape.sum("trials_total", gpu=0))
    node.scenario()
    daemon.wait_for(lambda status: len(pairs(status, "ok")) == 6 and status["verdict"] == "pass")


def test_gpus_that_are_never_idle_together_pass(node):
    daemon = node.start(f"serve --simulate 2 --kernels 'rmsd,peer_*' --idle-after 1s {node.scenario(gpu1={'processes': ['a']})}")
    daemon.wait_for(lambda status: verdicts(status)[0] == "pass")
    node.scenario(gpu0={"processes": ["b"]})
    assert len(pairs(daemon.wait_for_verdict("pass"), "untested")) == 2


@pytest.mark.parametrize("wanted_by", ["job", "pause"])
def test_the_link_worker_gives_up_its_whole_lease_when_one_gpu_is_wanted(node, wanted_by):
    daemon = node.start(f"serve --simulate 3 --kernels 'peer_*' {node.scenario()}")
    daemon.wait_for_verdict("pass")
    (worker,) = daemon.children("worker")
    if wanted_by == "job":
        node.scenario(gpu1={"processes": ["python"]})
        daemon.wait_for(lambda status: status["gpus"][1]["state"] == "yielded")
        wait_until(lambda: not is_alive(worker))
    else:
        node.run("pause --gpus 1", 0)
        assert not is_alive(worker)
    wait_until(lambda: set(daemon.children("worker")) - {worker})
    before = daemon.scrape()
    wait_until(lambda: daemon.scrape().sum("link_trials_total", gpu=0, peer=2) > before.sum("link_trials_total", gpu=0, peer=2))
    assert daemon.scrape().sum("link_trials_total", gpu=1) == before.sum("link_trials_total", gpu=1)
    assert daemon.finish(signal.SIGTERM)[0] == 0


def test_a_long_burn_in_begins_with_the_links(node):
    run = node.start("burn-in --simulate 2 --kernels 'rmsd,peer_*' --duration 1h")
    assert len(pairs(run.wait_for_verdict("pass"), "ok")) == 2


def test_selftest_plants_faults_in_the_link_checks(node):
    report = node.json("selftest --simulate 1 --kernels 'peer_*'", 0)
    assert len(report["results"]) == 8 and report["caught"] == report["planted"] > 0


def test_a_gpu_that_cannot_start_does_not_keep_the_others_from_their_links(node):
    report = node.json(f"burn-in --simulate 3 --kernels rmsd,peer_copy --duration 2s {node.scenario(gpu1={'start_error': 'no context'})}", 2)
    assert [gpu["verdict"] for gpu in report["gpus"]] == ["pass", "inconclusive", "pass"]
    assert {(link["from"], link["to"]) for link in report["links"] if link["state"] == "ok"} == {(0, 2), (2, 0)}
