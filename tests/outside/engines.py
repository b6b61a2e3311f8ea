"""Starts what remote engines need, on loopback, and writes and reads ONNX's test data."""

import getpass
import math
import os
import select
import shlex
import signal
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import onnx
import pytest
from judge import ROOT

PYTHON = ROOT / "build/engines/bin/python"


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server(command, log, ready, **more):
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **more
        )
    try:
        wait_for(lambda: ready in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def ssh_command(folder):
    """The start of a command line that logs in to a new sshd, with keys made for the purpose."""
    programs, port = ROOT / ".conda/bin", free_port()
    for key in ("host", "user"):
        make_key = [programs / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
        subprocess.run(make_key, check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
        f"SetEnv HOME={folder}\n"
    )
    sshd = [programs / "sshd", "-e", "-f", folder / "config"]
    check = subprocess.run([*sshd, "-t"], capture_output=True, text=True, check=False)
    if "rivilege separation" in check.stderr:
        pytest.skip("under root, sshd needs the user and the folder that .ci/run makes")
    with server([*sshd, "-D"], folder / "log", "Server listening"):
        login = [programs / "ssh", "-F", "none", "-T", "-p", port, "-i", folder / "user"]
        login += ["-o", f"UserKnownHostsFile={folder}/known", "-o", "IdentityAgent=none"]
        yield shlex.join(map(str, [*login, f"{getpass.getuser()}@127.0.0.1"]))


@contextmanager
def tvm_rpc_address(folder):
    port = free_port()
    command = [PYTHON, "-m", "tvm.exec.rpc_server", "--host", "127.0.0.1", "--port", port]
    with server([*command, "--port-end", port + 1], folder / "log", "bind to", cwd=folder):
        yield f"127.0.0.1:{port}"


@contextmanager
def flaky_link(address, limit):
    """A relay to a server on loopback. Its first connection drops after that many bytes."""
    limits = [limit]

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            left = limits.pop() if limits else math.inf
            with socket.create_connection(address.split(":")) as far:
                ends = {self.request: far, far: self.request}
                for end in ends:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                while (source := select.select(ends, [], [])[0][0]) is not far or left > 0:
                    if not (data := source.recv(65536)):
                        return
                    ends[source].sendall(data)
                    left -= len(data)
                # TVM's server stops for good after a reset or half a request, so a reply is lost.
                far.shutdown(socket.SHUT_WR)
                while far.recv(65536):
                    pass

    with socketserver.TCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{relay.server_address[1]}"
        relay.shutdown()


def processes_with(mark):
    """Those alive whose environment holds the mark, which children inherit."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_bytes().decode().split("\0")
    return found


def write_set(folder, inputs, outputs=()):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for role, arrays in (("input", inputs), ("output", outputs)):
        for number, array in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), f"{folder}/{role}_{number}.pb")


def read_pb(path):
    return onnx.numpy_helper.to_array(onnx.load_tensor(str(path)))
