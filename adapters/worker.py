"""Serves an engine over stdin and stdout: python worker.py ENGINE [KEY=VALUE ...]

docs/files.md describes the protocol. This file needs only the standard library, so that it can
say what else is missing.
"""

import dataclasses
import hashlib
import importlib
import json
import os
import re
import select
import shlex
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import Any, BinaryIO

from interface import BadOption, Engine, Kernels, Package, Session

PROTOCOL = 1
PACKAGES = {
    "ort": "onnxruntime",
    "qnn": "onnxruntime-qnn",
    "openvino": "openvino",
    "tvm": "apache-tvm[rpc] onnx",
    "reference": "onnx",
    "litert": "ai-edge-litert",
    "torch": "torch numpy",
    "tensorflow": "tensorflow numpy<2.6",
    "iree": "iree-base-compiler[onnx] iree-base-runtime",
    "onnx_mlir": "numpy",
}
REQUESTS = "hello", "load", "run", "unload", "compile", "profile", "kernels", "mutate"
Fields = dict[str, Any]
Reply = tuple[Fields, list[bytes]]


def read_message(stream: BinaryIO) -> tuple[Fields, list[bytearray]] | None:
    line = stream.readline()
    if not line.endswith(b"\n"):
        return None
    fields = json.loads(line)
    blobs = []
    for size in fields.get("blobs", []):
        blobs.append(bytearray(stream.read(size)))
        if len(blobs[-1]) < size:
            return None
    return fields, blobs


def write_message(stream: BinaryIO, fields: Fields, blobs: list[bytes]) -> None:
    header = json.dumps({**fields, "blobs": [len(blob) for blob in blobs]})
    stream.writelines([header.encode() + b"\n", *blobs])
    stream.flush()


def reason(error: BaseException) -> str:
    """Without the source locations and stack frames that libraries put into their messages."""
    noise = r"^(Exception from|Check '.*' failed at) \S+:\d+:?$|^\s*(\d+: |File \"|at |Stack trace)"
    lines = [line for line in str(error).splitlines() if not re.search(noise, line)]
    words = " ".join(" ".join(lines).split())
    return words[:600] if len(words) > 20 else f"{type(error).__name__} {words}".strip()


def feed_in(fields: Fields, blobs: list[bytearray]) -> list[Any]:
    from tensors import decode

    entries = fields["tensors"]
    return list(map(decode, entries, blobs[len(blobs) - len(entries) :]))


class Server:
    engine: Engine

    def __init__(self, name: str, options: dict[str, str]) -> None:
        self.name, self.options = name, options
        self.loaded: dict[int, tuple[Session, tempfile.TemporaryDirectory[str]]] = {}
        self.last_kernels: tuple[list[bytes], Kernels] | None = None

    def answer(self, fields: Fields, blobs: list[bytearray]) -> Reply:
        op = fields["op"]
        try:
            if op not in REQUESTS:
                raise NotImplementedError(f"this worker does not know the request '{op}'")
            reply, data = getattr(self, op)(fields, blobs)
            reply["ok"] = True
        except BadOption as error:
            reply, data = {"ok": False, "error": str(error), "blame": "input"}, []
        except Exception as error:
            traceback.print_exc()
            if op != "hello" and not self.engine.is_connected():
                print("the connection to the device was lost", file=sys.stderr, flush=True)
                os._exit(1)
            reply, data = {"ok": False, "error": self.explain(op, error), "blame": "engine"}, []
        reply["notes"] = Engine.notes[:]
        Engine.notes.clear()
        return reply, data

    def explain(self, op: str, error: Exception) -> str:
        if op != "hello":
            verb = "mutate" if op == "kernels" else op
            return f"{self.engine.title} cannot {verb} the model: {reason(error)}"
        if not isinstance(error, ImportError):
            return f"{self.name} cannot start: {reason(error)}"
        packages = PACKAGES.get(self.name, error.name or "").split()
        command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        return f"the {self.name} engine is not installed ({reason(error)}); run: {command}"

    def hello(self, fields: Fields, _: list[bytearray]) -> Reply:
        Engine.verbose = fields.get("verbose", False)
        if fields.get("compile_args"):
            Engine.notes.append("--compile-args is not used; put the options after worker.py")
        engine = importlib.import_module(f"{self.name}_adapter").Adapter(**self.options)
        self.engine = engine
        settings = ", ".join(filter(None, [engine.settings, "emulated" * engine.emulated]))
        return {
            "protocol": PROTOCOL,
            "name": self.name,
            "version": engine.version,
            "description": f"{engine.title} {engine.version}"
            + (f" ({settings})" if settings else ""),
            "cpu": engine.cpu,
            "takes": engine.takes,
            "true_halves": engine.true_halves,
            "emulated": engine.emulated,
            "assigns_nodes": engine.assigns_nodes,
            "mutates_kernels": engine.mutates_kernels,
            "parallel": 1 if engine.shares_device else os.cpu_count() or 1,
        }, []

    @staticmethod
    def unpack(fields: Fields, blobs: list[bytearray], folder: str) -> Package:
        paths = [Path(folder, name).resolve() for name in fields["files"]]
        for path, blob in zip(paths, blobs, strict=False):
            if not path.is_relative_to(Path(folder).resolve()):
                raise BadOption(f"the file name '{path}' leads out of the model's folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(blob)
        values = fields.get("inputs", []), fields.get("outputs", [])
        return Package(fields["kind"], paths[0], fields.get("threads", 1), *values)

    def load(self, fields: Fields, blobs: list[bytearray]) -> Reply:
        folder = tempfile.TemporaryDirectory()
        session = self.engine.load(self.unpack(fields, blobs, folder.name))
        self.loaded[fields["model"]] = session, folder
        reply: Fields = dict(zip(("inputs", "outputs"), session.signature or (), strict=False))
        if session.assignment:
            reply["assignment"] = dataclasses.asdict(session.assignment)
        return reply, []

    def unload(self, fields: Fields, _: list[bytearray]) -> Reply:
        self.loaded.pop(fields["model"])[1].cleanup()
        return {}, []

    def run(self, fields: Fields, blobs: list[bytearray]) -> Reply:
        session = self.loaded[fields["model"]][0]
        if "isolated" not in fields:
            return self.run_session(session, fields, blobs)
        from isolation import run_isolated, zero_new_memory

        def afresh() -> Reply:
            session.clear_memory()
            zero_new_memory()  # Only now, or the buffers just freed would be full of NaN.
            return self.run_session(session, fields, blobs)

        return run_isolated(afresh, fields["isolated"])

    @staticmethod
    def run_session(session: Session, fields: Fields, blobs: list[bytearray]) -> Reply:
        from tensors import encode

        session.set_inputs(feed_in(fields, blobs))
        seconds = session.time(fields.get("repeats", 1))
        outputs = [encode(output) for output in session.outputs()]
        reply = {"seconds": seconds, "tensors": [entry for entry, _ in outputs]}
        return reply, [blob for _, blob in outputs]

    def compile(self, fields: Fields, blobs: list[bytearray]) -> Reply:
        with tempfile.TemporaryDirectory() as folder:
            return {}, [self.engine.compile(self.unpack(fields, blobs, folder))]

    def kernels_of(self, fields: Fields, blobs: list[bytearray]) -> Kernels:
        """Those of the last model are kept, since its mutants are asked for one by one."""
        key = [hashlib.sha256(blob).digest() for blob in blobs]
        if not self.last_kernels or self.last_kernels[0] != key:
            with tempfile.TemporaryDirectory() as folder:
                self.last_kernels = key, self.engine.kernels(self.unpack(fields, blobs, folder))
        return self.last_kernels[1]

    def kernels(self, fields: Fields, blobs: list[bytearray]) -> Reply:
        found = self.kernels_of(fields, blobs)
        return {"kernels": found.layers, "sites": list(map(dataclasses.asdict, found.sites))}, []

    def mutate(self, fields: Fields, blobs: list[bytearray]) -> Reply:
        fault = (fields["site"], fields["change"]) if "site" in fields else None
        compiled = self.kernels_of(fields, blobs).compile(fault)
        return {}, [] if compiled is None else [compiled]

    def profile(self, fields: Fields, blobs: list[bytearray]) -> Reply:
        with tempfile.TemporaryDirectory() as folder:
            nodes = self.engine.profile(self.unpack(fields, blobs, folder), feed_in(fields, blobs))
        return {"nodes": [{"name": name, "seconds": seconds} for name, seconds in nodes]}, []


def end_when_unheard(output: int) -> None:
    """Over ssh no signal says that the client is gone, and a run may be long or stuck."""
    watch = select.poll()
    watch.register(output, 0)
    watch.poll()
    time.sleep(2)  # A worker that is not stuck ends by itself, and cleans up.
    os._exit(0)


def main() -> None:
    name, *words = sys.argv[1:] or [""]
    names = [path.stem.rpartition("_")[0] for path in Path(__file__).parent.glob("*_adapter.py")]
    if name not in names or not all("=" in word for word in words):
        sys.exit(f"usage: worker.py {'|'.join(sorted(names))} [KEY=VALUE ...]")
    # What a library prints must not get into the conversation.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=end_when_unheard, args=[output.fileno()], daemon=True).start()
    server = Server(name, dict(word.split("=", 1) for word in words))
    while request := read_message(sys.stdin.buffer):
        write_message(output, *server.answer(*request))


if __name__ == "__main__":
    main()
