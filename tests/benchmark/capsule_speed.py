"""How fast capsules run, beside the programs that they were recorded from."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figure import Figure, fresh
from harness import BINARY, BUILD, wait_until


def output_of(*command: str | Path) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def trials_per_second(suite: str) -> float:
    """From the end of one batch to the end of another, once the first pass is over."""
    with fresh("serve", "--gpus", "0", "--memory", "90%", "--capsules", suite, "--kernels", "capsule_*") as daemon:

        def trials() -> float:
            return daemon.scrape().sum("reproducer_trials_total")

        def next_count(least_more: int = 1) -> tuple[float, float]:
            before = trials()
            wait_until(lambda: trials() >= before + least_more, 60, 0.005)
            return trials(), time.monotonic()

        first, start = next_count(50)
        time.sleep(5)
        last, end = next_count()
        if daemon.scrape().sum("reproducer_failures_total") > 0:
            raise RuntimeError("the capsule differed from its recording")
    return (last - first) / (end - start)


def launch_figures() -> list[Figure]:
    program = BUILD / "tests/programs/millisecond"
    bare = float(output_of(program))
    with tempfile.TemporaryDirectory() as suite:
        output_of(BINARY, "capture", "--output", suite, "--", program)
        rate = trials_per_second(suite)
    return [Figure("A capsule of a 1 ms kernel over its bare launches", rate / bare, 0.9, detail=f"{rate:.0f} and {bare:.0f} a second")]


def step_figures(suite: str) -> list[Figure]:
    program = (sys.executable, Path(__file__).parent / "training_step.py")
    own = float(output_of(*program))
    start = time.monotonic()
    output_of(BINARY, "capture", "--step", "profiler", "--output", suite, "--", *program)
    seconds = time.monotonic() - start
    (step,) = json.loads(output_of(BINARY, "list", "--capsules", suite, "--json"))["capsules"]
    rate = trials_per_second(suite)
    return [
        Figure("A training step as a capsule over the job's own speed", rate / own, 0.9, detail=f"{rate:.1f} and {own:.1f} a second"),
        Figure("Share of its time in compared nodes", step["compared_share"], 0.8, detail=f"{step['varying_nodes']} of {step['nodes']} nodes vary"),
        Figure("Seconds to record it", seconds, 60, True, f"with the program's own run; it needs {step['device_bytes'] / 2**30:.1f} GiB"),
    ]
