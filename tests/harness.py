"""Runs the real binary, for the end-to-end tests and the benchmark."""

import json
import os
import re
import signal
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

BUILD = Path(os.environ.get("GPUSOAK_BUILD", Path(__file__).parent.parent / "build")).resolve()
BINARY = BUILD / "gpusoak"
SAMPLE = re.compile(r"^gpusoak_(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], seconds: float = 30, interval: float = 0.05) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(interval)
    return value


def has_gpu() -> bool:
    listing = subprocess.run([BINARY, "list", "--json"], capture_output=True, check=True).stdout
    return any(not gpu["problem"] for gpu in json.loads(listing)["gpus"])


def process_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on, or none."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def is_alive(pid: int) -> bool:
    """A process is a zombie as soon as its first thread has ended, but the last one closes its files."""
    fields = process_fields(pid)
    return bool(fields) and (fields[0] != "Z" or int(fields[17]) > 1)


def children(pid: int, name: str = "") -> list[int]:
    listing = subprocess.run(["pgrep", "-P", str(pid), f"gpusoak-{name}"], capture_output=True, check=False)
    return [int(child) for child in listing.stdout.split()]


def cpu_seconds(pid: int) -> float:
    return sum(map(int, process_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    return int(process_fields(pid)[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


class Scrape:
    def __init__(self, text: str) -> None:
        self.text = text
        found = SAMPLE.findall(text)
        assert len({(name, labels) for name, labels, _ in found}) == len(found), "a series stands twice"
        self.samples = [(name, dict(LABEL.findall(labels)), float(value)) for name, labels, value in found]

    def values(self, name: str, **labels: object) -> list[float]:
        wanted = {key: str(value) for key, value in labels.items()}.items()
        return [value for found, own, value in self.samples if found == name and wanted <= own.items()]

    def sum(self, name: str, **labels: object) -> float:
        values = self.values(name, **labels)
        assert values, f"no series {name} {labels}"
        return sum(values)


class Process:
    """A gpusoak in the background, listening on a free loopback port."""

    def __init__(self, arguments: list[str], environment: dict[str, str] | None = None, binary: Path = BINARY) -> None:
        self.popen = subprocess.Popen(
            [str(binary), *arguments, "--listen", "127.0.0.1:0"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=environment,
            start_new_session=True,
        )
        self.pid = self.popen.pid
        place = arguments.index("--state-dir") if "--state-dir" in arguments else len(arguments)
        self._status_command = [str(binary), "status", "--json", *arguments[place : place + 2]]
        self.log = ""
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        found = wait_until(lambda: re.search(r"listening on http://127.0.0.1:(\d+)/", self.log), interval=0.005)
        self.port = int(found[1])

    def _read_log(self) -> None:
        for line in self.popen.stderr or []:
            self.log += line

    def get(self, path: str) -> str:
        with DIRECT.open(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
            return str(response.read().decode())

    def scrape(self) -> Scrape:
        return Scrape(self.get("/metrics"))

    def status(self) -> Any:
        return json.loads(self.get("/status.json"))

    def holds(self) -> list[list[str]]:
        """Of each GPU. HTTP leaves their names out."""
        self.get("/healthz")
        status = json.loads(subprocess.run(self._status_command, capture_output=True, check=False).stdout)
        return [sorted(gpu["holds"]) for gpu in status["gpus"]]

    def wait_for(self, condition: Callable[[Any], object], seconds: float = 30) -> Any:
        """The first status that meets the condition."""

        def met() -> Any:
            return status if condition(status := self.status()) else None

        try:
            return wait_until(met, seconds)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.log}") from None

    def wait_for_verdict(self, verdict: str, seconds: float = 30) -> Any:
        return self.wait_for(lambda status: status["verdict"] == verdict, seconds)

    def children(self, name: str = "") -> list[int]:
        return children(self.pid, name)

    def finish(self, with_signal: int | None = None) -> tuple[int, str]:
        """The exit code and the standard output."""
        if with_signal is not None:
            self.popen.send_signal(with_signal)
        assert self.popen.stdout is not None
        output = self.popen.stdout.read()
        self._reader.join(30)
        return self.popen.wait(30), output

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.popen.poll() is not None:
            return
        workers = self.children("worker")
        self.finish(signal.SIGKILL)
        # The next daemon would step aside for a worker that is still freeing its GPU.
        wait_until(lambda: not any(map(is_alive, workers)))
