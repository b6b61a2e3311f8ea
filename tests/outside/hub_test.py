"""hf:// and zoo: models, against servers on loopback."""

import hashlib
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import language_models
import numpy as np
import onnx
import pytest
from judge import dense, make, samples, weight
from PIL import Image

ADDRESS = "hf://owner/repo/onnx/model.onnx"
URL = "/owner/repo/resolve/main/onnx/model.onnx"
HUB_VARIABLES = ("HF_", "HUGGING_FACE_", "TRANSFORMERS_")
CONFIG = "/owner/repo/resolve/main/preprocessor_config.json"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers["Authorization"]))
        fault = hub.faults.pop(0) if hub.faults and self.command == "GET" else None
        body = hub.files.get(self.path, b"")
        status = hub.status or (503 if fault == "busy" else 200 if body else 404)
        headers = {"Location": hub.redirect + self.path} if status == 302 else {}
        if hub.replies.get(self.path):
            status, headers = hub.replies[self.path].pop(0)
        self.send_response(206 if (start := self.first_byte(status)) else status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("ETag", f'"{hub.checksum(body)}"')
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        body = body[start:]
        self.send_header("Content-Length", len(body) if status == 200 else 0)
        self.end_headers()
        if self.command == "GET" and status == 200:
            body = {"cut": body[:100], "wrong": body[::-1]}.get(fault, body)
            hub.sent += len(body)
            self.wfile.write(body)

    def first_byte(self, status):
        asked = self.headers["Range"] if status == 200 and self.server.ranges else None
        return int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {URL: dense().SerializeToString()}
        self.faults, self.requests = [], []
        self.status = self.redirect = None
        self.replies = {}  # By path: the statuses and headers that come first.
        self.ranges, self.sent = True, 0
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
        for name in [name for name in os.environ if name.startswith(HUB_VARIABLES)]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_HOME", str(Path("home").resolve()))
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
    assert [method for method, _, _ in storage.requests] == ["GET"]


def test_zoo_is_short_for_its_repository(tool, hub):
    hub.files["/onnxmodelzoo/net-10/resolve/main/net-10.onnx"] = hub.files.pop(URL)
    assert len(tool.json("inspect", "zoo:net-10")["layers"]) == 2


@pytest.mark.parametrize(
    "address", ["hf://owner", "hf://owner/repo/../../x.onnx", "zoo:", "hf://o/r@%2E./x.onnx"]
)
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


@pytest.mark.parametrize(
    ("variable", "value", "file"),
    [
        ("HF_TOKEN_PATH", "~/secret", "secret"),
        ("HF_HOME", "hf", "hf/token"),
        ("XDG_CACHE_HOME", "xdg", "xdg/huggingface/token"),
        ("HF_TOKEN", "", ".cache/huggingface/token"),
    ],
)
def test_the_token_of_a_login_is_used(tool, hub, monkeypatch, variable, value, file):
    for name in ["HF_TOKEN", "HF_HOME", "XDG_CACHE_HOME"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv(variable, value)
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text("saved\r\n")
    tool.json("inspect", ADDRESS)
    assert hub.requests[-1][2] == "Bearer saved"
    monkeypatch.setenv("HF_TOKEN", "given")
    tool.json("inspect", ADDRESS)
    assert hub.requests[-1][2] == "Bearer given"


@pytest.mark.parametrize(
    ("written", "sent"), [("v1.0", "v1.0"), ("refs/pr/3", "refs%2Fpr%2F3"), ("a%2Fb", "a%2Fb")]
)
def test_a_revision_has_its_own_files(tool, hub, written, sent):
    onnx.save(dense("y = Tanh(z)"), "m.onnx", save_as_external_data=True, location="w.bin")
    hub.files[URL.replace("main", sent)] = Path("m.onnx").read_bytes()
    hub.files[f"/owner/repo/resolve/{sent}/onnx/w.bin"] = Path("w.bin").read_bytes()
    addresses = [ADDRESS, ADDRESS.replace("repo", f"repo@{written}")] * 2
    assert len({tool.json("inspect", address)["model"]["hash"] for address in addresses}) == 2
    assert hub.downloads() == 3


def test_offline_nothing_is_asked(tool, hub, monkeypatch):
    tool.json("inspect", ADDRESS)
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "Yes")
    assert tool.json("inspect", ADDRESS)["warnings"] == []
    assert "HF_HUB_OFFLINE" in tool.error("inspect", "hf://owner/repo/other.onnx")
    assert hub.requests == []


@pytest.mark.parametrize("headers", [{"Retry-After": "1"}, {"RateLimit": '"resolvers";r=0;t=1'}])
def test_a_rate_limit_is_waited_out(tool, hub, headers):
    hub.replies[URL] = [(429, headers)]
    start = time.monotonic()
    tool.json("inspect", ADDRESS)
    assert time.monotonic() - start >= 1


def test_a_rate_limit_of_hours_is_reported(tool, hub):
    hub.replies[URL] = [(429, {"RateLimit": '"resolvers"; r=0; t=7200'})]
    assert "try again in 7200 s" in tool.error("inspect", ADDRESS)


def test_a_cut_download_is_resumed(tool, hub):
    hub.faults = ["cut"] * 5
    tool.json("inspect", ADDRESS)
    assert hub.sent == len(hub.files[URL])


def test_a_server_may_ignore_the_range(tool, hub):
    hub.faults, hub.ranges = ["cut"], False
    tool.json("inspect", ADDRESS)
    assert hub.downloads() == 2


def test_a_renamed_repository_is_followed(tool, hub):
    old = URL.replace("repo", "old")
    hub.replies[old] = [(307, {"Location": URL})] * 2
    assert tool.json("inspect", "hf://owner/old/onnx/model.onnx")["warnings"] == []


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (403, {"X-Error-Code": "GatedRepo"}, "gated, and the token has no access"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "no revision 'main'"),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "not accept"),
    ],
)
def test_a_refusal_names_its_cause(tool, hub, status, headers, expected):
    hub.replies[URL] = [(status, headers)]
    assert expected in tool.error("inspect", ADDRESS)


def test_a_config_that_cannot_be_fetched_is_not_taken_for_none(tool, hub, monkeypatch):
    graph = "(float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { y = Relu(x) }"
    hub.files[URL] = make(graph).SerializeToString()
    hub.files[CONFIG] = json.dumps(
        {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
        | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    ).encode()
    Image.new("RGB", (8, 8)).save("a.png")
    words = ["run", ADDRESS, "--data", "a.png"]
    tool.json("inspect", ADDRESS)
    hub.replies[CONFIG] = [(503, {"Retry-After": "7200"})] * 4
    assert "config.json: cannot be downloaded: HTTP status 503" in tool.error(*words)
    hub.replies.clear()
    tool.json(*words)
    hub.status = 503
    tool.json(*words)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "OFFLINE" not in str(tool.json(*words)["warnings"])


@pytest.mark.parametrize("name", ["model.onnx", "onnx/model.onnx"])
def test_a_repository_is_a_model_folder(tool, hub, monkeypatch, name):
    small = {"config.json": b"{}", "tokenizer.json": b"[1]", "1_Pooling/config.json": b"{ }"}
    files = small | {name: hub.files[URL], "model.safetensors": b"large"}
    hub.files = {f"/owner/repo/resolve/v1/{path}": body for path, body in files.items()}
    tool.save(dense(), samples(1, 64))
    words = ["--data", "data", "--pick", "smallest", "-o", "out"]
    record = tool.json("tune", "hf://owner/repo@v1", *words)
    assert record["picks"]["smallest"]["file"] == f"smallest/{name}"
    assert all(Path("out/smallest", path).read_bytes() == body for path, body in small.items())
    assert hub.downloads() == 4

    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    converted = tool.json("quantize", "hf://owner/repo@v1/", "--to", "w8")
    assert (converted["output"]["path"], converted["warnings"]) == (f"repo@v1_w8/{name}", [])
    assert Path("repo@v1_w8/tokenizer.json").is_file()
    assert "HF_HUB_OFFLINE" in tool.error("inspect", "hf://owner/other")
    assert hub.requests == []


def test_a_repository_without_a_model_says_so(tool, hub):
    done = tool.run("inspect", "hf://owner/other")
    assert done.returncode == 2 and "no model.onnx and no onnx/model.onnx" in done.stderr


def test_no_secret_of_a_url_is_shown_or_stored(tool, hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("//", "//user:SECRET@"))
    with Hub() as storage:
        storage.files["/blob?signature=SECRET"] = hub.files[URL]
        link = {"Location": storage.url + "/blob?signature=SECRET"}
        hub.replies[URL] = [(302, link)] * 4
        storage.status = 403
        shown = [tool.error("inspect", ADDRESS)]
        storage.status = None
        shown.append(tool.json("inspect", ADDRESS))
    hub.status = 503
    shown.append(tool.json("inspect", ADDRESS))
    assert "SECRET" not in str([*shown, *Path("cache").rglob("*")])
    assert {token for _, _, token in hub.requests} == {"Basic dXNlcjpTRUNSRVQ="}
    assert {token for _, _, token in storage.requests} == {None}


def test_a_repository_of_several_graphs_is_one_model(tool, hub):
    language_models.save_encoder_decoder()
    rows = language_models.write_text("text.txt", 20, 9)
    for file in Path("seq").iterdir():
        place = "onnx/" if file.suffix == ".onnx" else ""
        hub.files[f"/owner/repo/resolve/main/{place}{file.name}"] = file.read_bytes()
    del hub.files[URL]
    tool.json("quantize", "hf://owner/repo", "--to", "int8-block", "--data", "text.txt", "-o", "q")
    assert len(language_models.generate("q/onnx", rows)) == 20 and Path("q/tokenizer.json").exists()
