import contextlib
import socket
import urllib.error

import pytest
from harness import wait_until


@pytest.fixture
def daemon(node):
    process = node.start("serve --simulate 1 --kernels rmsd")
    process.get("/healthz")
    return process


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=15)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET /metrics?x=1 HTTP/1.0\r\n\r\n", 200),
        (b"HEAD / HTTP/1.1\r\n\r\n", 200),
        (b"GET /nothing HTTP/1.1\r\n\r\n", 404),
        (b"POST /metrics HTTP/1.1\r\n\r\n", 405),
        (b"GET /metrics HTTP/1.1\r\nContent-Length: 1000\r\n\r\n", 413),
        (b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 9000 + b"\r\n\r\n", 431),
        (b"hello\r\n\r\n", 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_answers(daemon, sent, status):
    with connect(daemon) as client:
        client.sendall(sent)
        assert int(client.recv(100).split()[1]) == status


def test_a_slow_client_is_dropped(daemon):
    with connect(daemon) as client:
        client.sendall(b"GET /met")
        assert daemon.scrape().sum("build_info") == 1
        assert client.recv(100) == b""


def test_many_idle_clients_keep_no_scrape_out(daemon):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(daemon)) for _ in range(600)]
        assert daemon.scrape().sum("build_info") == 1
        clients[0].settimeout(1)
        assert clients[0].recv(1) == b""


def test_the_status_socket_changes_nothing(node, daemon):
    assert [(node.state / name).stat().st_mode & 0o777 for name in ("status.sock", "control.sock")] == [0o666, 0o660]
    for request in (b'{"command": "clear", "gpus": ["0"]}\n', b"\xff{\n"):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(node.state / "status.sock"))
            client.sendall(request)
            assert client.recv(1000).startswith(b'{"error"')
    assert "cleared" not in daemon.log


def test_livez_fails_once_a_device_file_is_denied_and_healthz_does_not(node):
    devices = node.confine("nvidiactl", "nvidia0")
    daemon = node.start("serve --simulate 1 --kernels rmsd")
    (devices / "nvidia0").unlink()
    assert daemon.get("/livez") == "ok\n"
    (devices / "nvidiactl").chmod(0)
    with pytest.raises(urllib.error.HTTPError, match="503"):
        wait_until(lambda: daemon.get("/livez") != "ok\n", 5)  # an answer is kept until the next tick
    assert daemon.get("/healthz") == "ok\n"


def test_livez_fails_in_a_container_that_got_none_of_the_nodes_gpus(node):
    gpus = node.folder / "proc/nvidia/gpus"
    gpus.mkdir(parents=True)
    devices = node.confine(set_up=f"mount --bind {node.folder}/proc /proc/driver")
    daemon = node.start("serve --simulate 1 --kernels rmsd")
    assert daemon.get("/livez") == "ok\n"
    (gpus / "0000:9b:00.0").mkdir()
    with pytest.raises(urllib.error.HTTPError, match="503"):
        daemon.get("/livez")
    (devices / "nvidiactl").touch()
    assert daemon.get("/livez") == "ok\n"
