"""What failed when, on which card, under which driver."""

import signal

BURN_IN = "burn-in --simulate 2 --kernels rmsd,ssd --duration 1s"


def test_it_keeps_cleared_and_removed_cards(node):
    assert "no history" in node.run("history", 2).stderr
    failed = node.json(f"{BURN_IN} --inject fault=bitflip,gpu=1,kernel=ssd", 1)["gpus"][1]
    node.run("clear --gpus 1", 0)
    daemon = node.start(f"serve --simulate 2 --kernels rmsd {node.scenario(gpu1={'uuid': 'SIM-new'})}")
    daemon.wait_for_verdict("pass")
    assert [(gpu["gpu"], gpu["removed"]) for gpu in node.json("history", 0)["gpus"]] == [(0, False), (1, False), (1, True)]
    daemon.finish(signal.SIGTERM)

    history = node.json(f"history --gpus {failed['uuid']} --since 2d", 0)
    (card,) = history["gpus"]
    assert history["simulated"] and card["serial"] == failed["serial"] and len(card["cleared"]) == 1
    assert [(change["reason_code"], change["driver"]) for change in card["verdicts"] if change["verdict"] == "fail"] == [("mismatch", "simulated")]
    assert card["incidents"][0]["id"] == failed["incidents"][0]["id"]
    assert sum(day["incidents"] for day in card["days"]) == failed["incident_count"]
    for check in failed["kernels"]:
        for count in ("trials", "failures"):
            assert sum(day["kernels"].get(check["kernel"], {count: 0})[count] for day in card["days"]) == check[count]

    text = node.run("history", 0).stdout
    assert all(words in text for words in ("[SIMULATED]", "no longer in this node", "fail mismatch", "cleared", "ssd (1 in 1)"))
    node.run("history --gpus 7", 64)
