#!/usr/bin/env python3
"""Measures gpusoak against its targets, on GPU 0, in one run. Without a GPU it measures what needs none."""

import argparse
import collections
import importlib.util
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent))
from capsule_speed import launch_figures, step_figures
from figure import Figure, fresh
from gaps import gap_figures
from harness import BINARY, BUILD, Process, cpu_seconds, resident_mib, wait_until
from neighbour import Card, neighbour_figures


def ratio(name: str, ours: float, theirs: float, target: float, unit: str = "TFLOP/s") -> Figure:
    return Figure(name, ours / theirs, target, detail=f"{ours / 1e12:.4g} and {theirs / 1e12:.4g} {unit}")


def over_peak(name: str, k: Any, run: str, target: float) -> Figure:
    """Against the FMA units of all SMs, at the clock that the card had meanwhile."""
    architecture = k["card"]["architecture"]
    units = {70: 32, 80: 32, 90: 64, 100: 64}.get(architecture, 2) if run.endswith("fp64") else 64 if architecture <= 80 else 128
    return ratio(f"{name} over the FMA peak at its clock", k[run]["speed"], 2 * units * k["sms"] * k[run]["sm_clock_hertz"], target)


def power_share(name: str, watts: float, limit: float, target: float) -> Figure:
    return Figure(name, watts / limit, target, detail=f"{watts:.0f} of {limit:.0f} W")


def kernel_figures(k: Any) -> list[Figure]:
    figures = [
        Figure("Small trials a second", k["small_trials"], 150_000),
        Figure("Small trials over a loop that syncs", k["small_trials"] / k["synced_trials"], 2.5, detail=f"it does {k['synced_trials']:.0f} a second"),
        ratio("`gemm_bf16` over cuBLASLt alone", k["gemm_bf16"], k["library_bf16"], 0.96),
        over_peak("`fp32`", k, "fp32", 0.9),
        ratio("`memory` over a device copy", k["memory"], k["copy"], 0.95, "TB/s"),
        over_peak("Fresh `fp32`", k, "fresh_fp32", 0.85),
        over_peak("Fresh `fp64`", k, "fresh_fp64", 0.85),
    ]
    alone, together = k["links"]["alone"], k["links"]["together"]
    # The plain copy counts each byte twice, as read and as written.
    figures.append(ratio("Verified `peer_copy` within one card over a plain copy", alone["peer_copy"]["speed"], k["copy"] / 2, 0.9, "TB/s"))
    seconds = sum(56 * alone[check]["seconds"] + together[check]["seconds"] for check in alone)
    figures.append(Figure("Seconds for a first pass over 56 links, from the time of one", seconds, 10, True))
    figures += [Figure(f"Billions of fresh `{name}` results per SM and second", rate / 1e9, 1) for name, rate in k["fresh_results"].items()]
    if wgmma := k.get("wgmma_bf16"):
        figures.append(ratio("Fresh `wgmma_bf16` over cuBLASLt alone", wgmma["speed"], k["library_bf16"], 1.0))
        figures.append(power_share("Its power over the limit", wgmma["power_watts"], wgmma["power_limit_watts"], 0.98))
    return figures


def gpu_burn_figures(binary: Path, k: Any) -> list[Figure]:
    def speed(*flags: str) -> float:
        # A small share of memory gives it short rounds, and so several readings.
        command = [str(binary), "-i", "0", "-m", "10%", "-stts", "1", *flags, "6"]
        output = subprocess.run(command, cwd=binary.parent, capture_output=True, text=True, check=True).stdout
        readings = [float(found) for found in dict.fromkeys(re.findall(r"\((\d+) Gflop/s\)", output))]
        return 1e9 * statistics.median(readings[1:] or readings)

    return [
        ratio("`gemm_bf16` over `gpu_burn -tc`", k["gemm_bf16"], speed("-tc"), 1.8),
        ratio("`fp32` over `gpu_burn`", k["fp32"]["speed"], speed(), 1.15),
        ratio("`gemm_fp64` over `gpu_burn -d`", k["gemm_fp64"], speed("-d"), 1.0),
    ]


def serve_figures() -> list[Figure]:
    card = Card()
    idle = card.used()
    start = time.monotonic()
    with fresh("serve", "--gpus", "0") as daemon:
        wait_until(lambda: sum(daemon.scrape().values("trials_total")) > 0)
        first_trial = time.monotonic() - start
        daemon.wait_for(lambda status: status["gpus"][0]["phase"] == "sweep", 120)
        time.sleep(4)
        (worker,) = daemon.children("worker")
        busy, cpu, start = daemon.scrape().sum("busy_seconds_total"), cpu_seconds(worker), time.monotonic()
        time.sleep(15)
        seconds, scrape = time.monotonic() - start, daemon.scrape()
        return [
            Figure("Seconds to the first verified trial", first_trial, 3, True),
            Figure("GPU busy under `serve`", (scrape.sum("busy_seconds_total") - busy) / seconds, 0.95),
            Figure("GiB of device memory that `serve` holds", (card.used() - idle) / 2**30, 1.5, True),
            Figure("Worker's share of a core", (cpu_seconds(worker) - cpu) / seconds, 0.25, True),
        ]


def walk_figures(report: Any) -> list[Figure]:
    """From the report of a five-minute burn-in that began with no state."""
    listing = subprocess.run([BINARY, "list", "--instructions", "--json"], capture_output=True, check=True).stdout
    table = {row["name"]: row for row in json.loads(listing)["instructions"]}
    gpu, seconds = report["gpus"][0], report["seconds"]
    figures = []
    for pipe in sorted({row["pipe"] for row in gpu["instructions"]}):
        rates = {row["name"]: row["results_per_sm"] / seconds for row in gpu["instructions"] if row["pipe"] == pipe}
        share, name = min((rate / max(table[name]["job_rate"], 1e8), name) for name, rate in rates.items())
        figures.append(Figure(f"Slowest `{pipe}` instruction over its target", share, 1, detail=f"`{name}`, {rates[name]:.3g} per SM and second"))
    laps, name = min((row["laps"] * 3600 / seconds, row["name"]) for row in gpu["instructions"] if "laps" in row)
    others = sum(check["trials"] for check in gpu["kernels"] if check["kernel"] not in {row["check"] for row in table.values()})
    return [
        *figures,
        Figure("`exposure_seconds`", gpu["exposure_seconds"], 300, detail=f"`{gpu['least_tried_instruction']}`"),
        Figure("Laps in an hour at that rate, at least", laps, 1, detail=f"`{name}`"),
        # With no walk, all checks together ran 1.8 million trials in eight minutes on an H200.
        Figure("Trials of the checks that have no rows", others, 1.8e6 * 5 / 8 / 2),
    ]


def burn_in_figures(seconds: int = 300) -> list[Figure]:
    """It is read ten times a second from the first moment on."""
    start = time.monotonic()
    passes: list[tuple[float, int]] = []
    samples: list[tuple[str, float]] = []
    with fresh("burn-in", "--gpus", "0", "--duration", f"{seconds}s", "--json") as run:
        while time.monotonic() - start < seconds - 0.5:
            for gpu in run.status()["gpus"]:
                if gpu["verdict"] == "pass":
                    passes.append((time.monotonic() - start, gpu["memory_covered_bytes"]))
                readings = gpu["telemetry"]["readings"]
                samples += [(gpu["phase"], readings["power_watts"])] if readings else []
            time.sleep(0.1 - (time.monotonic() - start) % 0.1)
        code, report = run.finish()
    if code != 0:
        raise RuntimeError(report)
    limit = readings["power_limit_watts"]
    spells = [[watts for _, watts in spell] for phase, spell in itertools.groupby(samples, lambda sample: sample[0]) if phase == "sustained"]
    stretch = max(spells, key=len)
    phases = collections.Counter(phase for phase, _ in samples)
    shares = ", ".join(f"{phase} {count / len(samples):.0%}" for phase, count in phases.most_common() if phase)
    return [
        Figure("Seconds to a first pass", passes[0][0], 4, True, f"{passes[0][1] / 2**30:.0f} GiB of memory"),
        # NVML's reading is the mean of the last second, so the first ones of the stretch aren't its own.
        power_share("Sustained power over the limit", statistics.mean(stretch[15:]), limit, 0.97),
        power_share("Mean power of a five-minute burn-in over the limit", statistics.mean(watts for _, watts in samples), limit, 0.9),
        Figure("Its longest unbroken stretch, as a share", len(stretch) / len(samples), 0.333, detail=f"lowest reading {min(stretch[15:]):.0f} W"),
        Figure("Its share for `memory`", phases["memory"] / len(samples), 0.1, detail=shares),
        *walk_figures(json.loads(report)),
    ]


def timed(*arguments: str) -> float:
    start = time.monotonic()
    subprocess.run([BINARY, *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def check_figures() -> list[Figure]:
    with tempfile.TemporaryDirectory() as state:
        check = ("check", "--gpus", "0", "--state-dir", state)
        alone = timed(*check)
        with Process(["serve", *check[1:]]) as daemon:
            daemon.wait_for_verdict("pass")
            beside = timed(*check)
    return [Figure("Seconds for `check`, with no golden cached", alone, 5, True), Figure("Seconds for `check` beside a daemon", beside, 5, True)]


def supervisor_figures() -> list[Figure]:
    """With a year of history in the state."""
    with tempfile.TemporaryDirectory() as state:
        file = Path(state, "simulated.db")
        subprocess.run([BUILD / "tests/year_of_history", file], check=True)
        figures = [
            Figure("MiB of state after a year", file.stat().st_size / 2**20, 50, True, "8 GPUs"),
            Figure("MiB of jobs after a year", file.with_suffix(".jobs").stat().st_size / 2**20, 200, True, "2.9 million jobs"),
            Figure("Seconds for `history --jobs`", timed("history", "--state-dir", state, "--jobs"), 1, True, "240,000 jobs"),
            Figure("Seconds for `history`", timed("history", "--state-dir", state), 1, True, "30 days"),
            Figure("Seconds for `history --since 365d --json`", timed("history", "--state-dir", state, "--since", "365d", "--json"), 1, True),
        ]
        start = time.monotonic()
        with Process(["serve", "--simulate", "8", "--state-dir", state]) as daemon:
            daemon.scrape()
            figures.append(Figure("Seconds from the start to the first scrape", time.monotonic() - start, 1, True))
            daemon.wait_for(lambda status: any(gpu["phase"] == "sweep" for gpu in status["gpus"]), 120)
            cpu, start = cpu_seconds(daemon.pid), time.monotonic()
            for _ in range(2):
                daemon.scrape()
                time.sleep(15)
            share = (cpu_seconds(daemon.pid) - cpu) / (time.monotonic() - start)
            return [
                *figures,
                Figure("Supervisor's MiB", resident_mib(daemon.pid), 50, True, "8 simulated GPUs"),
                Figure("Supervisor's share of a core", share, 0.02, True, "8 simulated GPUs, a scrape every 15 s"),
            ]


def summarize_figures() -> list[Figure]:
    with fresh("burn-in", "--simulate", "8") as run:
        report = run.wait_for_verdict("pass", 120)
    with tempfile.TemporaryDirectory() as folder:
        for node in range(1000):
            size = Path(folder, f"{node}.json").write_text(json.dumps({**report, "host": f"node{node}"}, indent=2))
        return [Figure("Seconds to summarize 1000 reports", timed("summarize", folder), 2, True, f"of 8 GPUs and {size >> 10} KiB each")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu-burn", type=Path, help="the path of a gpu_burn binary to compare with")
    gpu_burn = parser.parse_args().gpu_burn

    kernels = json.loads(subprocess.run([BUILD / "tests/kernel_benchmark"], stdout=subprocess.PIPE, check=True).stdout)
    figures = []
    if "card" in kernels:
        figures += kernel_figures(kernels)
        figures += gpu_burn_figures(gpu_burn.resolve(), kernels) if gpu_burn else []
        figures += serve_figures()
        time.sleep(2)  # or the burn-in would step aside for the worker that is still ending
        figures += check_figures()
        time.sleep(2)
        figures += launch_figures()
        time.sleep(2)
        figures += burn_in_figures()
        time.sleep(2)
        figures += gap_figures()
        if importlib.util.find_spec("torch"):
            time.sleep(2)
            figures += neighbour_figures()
            time.sleep(2)
            with tempfile.TemporaryDirectory() as suite:
                figures += step_figures(suite)
        else:
            print("This Python has no PyTorch, so neither stepping aside for a job nor a recorded step is measured.")
    figures += supervisor_figures() + summarize_figures()
    figures += [Figure(f"Planted faults that show in {name}", share, 0.95) for name, share in kernels["planted"].items()]

    print(f"{kernels['card']['model']}, driver {kernels['driver']}" if "card" in kernels else "No GPU: host figures only")
    print("\n| Figure | Measured | Target | |\n|---|---|---|---|", *(figure.row() for figure in figures), sep="\n")
    if "card" in kernels:
        print("\n| Bug | Launch | Failures in 1000 | With scratch stress | With shuffled threads |\n|---|---|---|---|---|")
        for row in kernels["disturbances"]:
            print(f"| `{row['bug']}` | {row['launch']} | {row['plain']} | {row['scratch']} | {row.get('shuffled', '')} |")
    return 0 if all(figure.met() for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
