"""A log or a terminal that stalls or goes away costs nothing else."""

import contextlib
import os
import pty
import re
import select
import subprocess

import pytest
from harness import BINARY, wait_until


def launch(node, line, **streams):
    process = subprocess.Popen([BINARY, *node.arguments(line)], env=node.environment, cwd=node.folder, start_new_session=True, **streams)
    node.cleanup.callback(process.kill)
    return process


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    yield reader, writer
    os.close(reader)
    os.close(writer)


def passes(node):
    return node.run("status").returncode == 0


def test_a_daemon_whose_log_is_not_read_tests_steps_aside_and_stops(node, full_pipe):
    daemon = launch(node, f"serve --simulate 2 --kernels rmsd --listen 127.0.0.1:0 {node.scenario()}", stderr=full_pipe[1])
    wait_until(lambda: passes(node))
    node.scenario(gpu0={"processes": ["python"]})
    wait_until(lambda: node.json("status", 0)["gpus"][0]["state"] == "yielded")
    node.run("pause", 0)
    daemon.terminate()
    assert daemon.wait(10) == 0


def test_dropped_lines_are_counted(node, full_pipe):
    reader, writer = full_pipe
    launch(node, "serve --simulate 16 --kernels rmsd --duty 10% --listen 127.0.0.1:0", stderr=writer)
    wait_until(lambda: passes(node))
    node.run("pause", 0)
    for _ in range(70):
        node.run("clear --gpus all", 0)
    log = b""
    while not (notice := re.search(rb"(\d+) lines of the log were dropped", log)):
        assert select.select([reader], [], [], 30)[0]
        log += os.read(reader, 1 << 16)
    assert int(notice[1]) + log.count(b"was cleared") >= 70 * 16 > log.count(b"was cleared")


def test_a_burn_in_whose_terminal_goes_away_writes_its_files(node):
    screen, terminal = pty.openpty()
    line = "burn-in --simulate 1 --kernels rmsd --duration 3s --junit report.xml --html report.html"
    burn_in = launch(node, line, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"Trials" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    assert burn_in.wait(60) == 70, "the report on the terminal is lost"
    assert 'failures="0" errors="0"' in (node.folder / "report.xml").read_text() and "PASS" in (node.folder / "report.html").read_text()


def test_a_burn_in_whose_output_is_not_read_writes_its_files(node, full_pipe):
    launch(node, "burn-in --simulate 1 --kernels rmsd --duration 1s --junit report.xml", stdout=full_pipe[1], stderr=full_pipe[1])
    wait_until(lambda: (report := node.folder / "report.xml").exists() and "</testsuites>" in report.read_text())
