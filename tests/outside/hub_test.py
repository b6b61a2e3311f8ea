"""hf:// and zoo: models, against servers on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import dense, make, weight
from PIL import Image

ADDRESS = "hf://owner/repo/onnx/model.onnx"
URL = "/owner/repo/resolve/main/onnx/model.onnx"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers["Authorization"]))
        fault = hub.faults.pop(0) if hub.faults and self.command == "GET" else None
        body = hub.files.get(self.path, b"")
        status = hub.status or (503 if fault == "busy" else 200 if body else 404)
        self.send_response(status)
        if status == 302:
            self.send_header("Location", hub.redirect + self.path)
        self.send_header("ETag", f'"{hub.checksum(body)}"')
        self.send_header("Content-Length", len(body) if status == 200 else 0)
        self.end_headers()
        if self.command == "GET" and status == 200:
            self.wfile.write({"cut": body[:100], "wrong": body[::-1]}.get(fault, body))

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {URL: dense().SerializeToString()}
        self.faults, self.requests = [], []
        self.status = self.redirect = None
        self.checksum = lambda body: hashlib.sha256(body).hexdigest()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def downloads(self):
        return sum(method == "GET" for method, _, _ in self.requests)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture
def hub(tool, monkeypatch):
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
        monkeypatch.setenv("HF_TOKEN", "test-token")
        monkeypatch.setenv("ONNXTUNE_CACHE", str(Path("cache").resolve()))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def test_a_model_is_downloaded_once_and_again_when_it_changes(tool, hub):
    first = tool.json("inspect", ADDRESS)["model"]["hash"]
    tool.json("quantize", ADDRESS, "--to", "fp16")
    assert Path("model_fp16.onnx").is_file() and hub.downloads() == 1
    hub.files[URL] = dense("y = Tanh(z)").SerializeToString()
    assert tool.json("inspect", ADDRESS)["model"]["hash"] != first


def test_a_small_file_is_checked_by_its_git_hash(tool, hub):
    hub.checksum = lambda body: hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
    hub.faults = ["wrong"]
    assert tool.json("inspect", ADDRESS)["warnings"] == []
    assert hub.downloads() == 2


def test_failed_downloads_are_tried_again(tool, hub):
    hub.faults = ["busy", "cut", "wrong"]
    tool.json("inspect", ADDRESS)
    assert hub.downloads() == 4


def test_a_download_that_stays_wrong_is_not_kept(tool, hub):
    hub.faults = ["wrong"] * 10
    assert "checksum" in tool.error("inspect", ADDRESS)
    assert not [path for path in Path("cache").rglob("*") if path.is_file()]


def test_a_refusal_is_not_tried_again(tool, hub):
    assert "404" in tool.error("inspect", "hf://owner/repo/other.onnx")
    hub.status = 401
    assert "HF_TOKEN" in tool.error("inspect", ADDRESS)
    assert len(hub.requests) == 2


def test_the_cache_serves_while_the_hub_is_down(tool, hub):
    tool.json("inspect", ADDRESS)
    hub.status = 503
    assert "cached copy" in tool.json("inspect", ADDRESS)["warnings"][0]


def test_the_token_goes_to_the_hub_alone(tool, hub):
    with Hub() as storage:
        hub.status, hub.redirect = 302, storage.url
        tool.json("inspect", ADDRESS)
    assert {token for _, _, token in hub.requests} == {"Bearer test-token"}
    assert {token for _, _, token in storage.requests} == {None}


def test_zoo_is_short_for_its_repository(tool, hub):
    hub.files["/onnxmodelzoo/net-10/resolve/main/net-10.onnx"] = hub.files.pop(URL)
    assert len(tool.json("inspect", "zoo:net-10")["layers"]) == 2


@pytest.mark.parametrize("address", ["hf://owner/repo", "hf://owner/repo/../../x.onnx", "zoo:"])
def test_a_malformed_address_asks_nothing(tool, hub, address):
    assert "is not of the form" in tool.error("inspect", address)
    assert hub.requests == []


def test_weights_and_preprocessing_come_with_the_model(tool, hub):
    graph = "(float[N, C, H, W] x) => (float[N, 16, A, B] y) { y = Conv(x, w) }"
    model = make(graph, w=weight(16, 3, 3, 3))
    onnx.save(model, "local.onnx", save_as_external_data=True, location="w 1.bin")
    hub.files = {
        URL: Path("local.onnx").read_bytes(),
        URL.replace("model.onnx", "w%201.bin"): Path("w 1.bin").read_bytes(),
        "/owner/repo/resolve/main/preprocessor_config.json": json.dumps(
            {"size": 8, "do_center_crop": None, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
        ).encode(),
    }
    Path("images").mkdir()
    for i in range(6):
        pixels = np.random.default_rng(i).integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).save(f"images/{i}.png")
    words = ["--to", "w8", "--data", "images"]
    remote = tool.json("quantize", ADDRESS, *words)
    local = tool.json(
        "quantize", "local.onnx", *words, "--preprocess", "inception", "--shape", "1x3x8x8"
    )
    assert remote["output"]["fidelity"] == local["output"]["fidelity"]
