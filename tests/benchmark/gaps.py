"""What a daemon with hooks gets done on GPU 0 in the short gaps of a busy cluster."""

import subprocess
import tempfile
import time

from figure import Figure
from harness import BINARY, Process, wait_until


def gap_figures() -> list[Figure]:
    with tempfile.TemporaryDirectory() as state, Process(["serve", "--gpus", "0", "--hooks", "--state-dir", state]) as daemon:
        waits: list[float] = []
        pauses: list[float] = []

        def hook(command: str) -> float:
            start = time.monotonic()
            subprocess.run([BINARY, command, "--hold", "job", "--state-dir", state], capture_output=True, check=True)
            return time.monotonic() - start

        def read(field: str) -> float:
            return float(daemon.status()["gpus"][0][field])

        def exposure_gained(gaps: int, seconds: float) -> float:
            before = read("exposure_seconds")
            for _ in range(gaps):
                time.sleep(0.5)
                trials, start = read("trials"), time.monotonic()
                hook("resume")
                wait_until(lambda: read("trials") > trials, interval=0.02)
                waits.append(time.monotonic() - start)
                time.sleep(max(0, start + seconds - time.monotonic()))
                pauses.append(hook("pause"))
            return read("exposure_seconds") - before

        daemon.wait_for_verdict("pass")
        hook("pause")
        in_gaps, unbroken = exposure_gained(20, 5), exposure_gained(1, 100)
        memory = f"{read('memory_covered_bytes') / 2**30:.0f} GiB of memory"
    return [
        Figure("Seconds from the epilog to a counted batch", max(waits), 2, True, f"the longest of {len(waits)}"),
        Figure("Exposure of twenty gaps of 5 s over that of 100 s", in_gaps / unbroken, 0.5, detail=f"{in_gaps:.0f} and {unbroken:.0f} s"),
        Figure("Seconds for `pause` with hooks", max(pauses), 0.5, True, f"the longest of {len(pauses)}, with {memory}"),
    ]
