"""What an adapter implements. NAME_adapter.py holds a subclass of Engine, named Adapter."""

import platform
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

Array = Any  # A NumPy array. As an output, anything else stands for a value that is no tensor.
Value = dict[str, Any]  # A name, a type and a shape, as in docs/files.md.


class BadOption(Exception):
    """The user's mistake, and not the engine's."""


@dataclass
class Package:
    kind: str
    path: Path  # The model's file, in a folder that is removed when it is unloaded.
    threads: int
    inputs: list[Value] = field(default_factory=list)  # Both are given for ONNX and compiled ones.
    outputs: list[Value] = field(default_factory=list)


@dataclass
class Assignment:
    """Which nodes a provider took for its device, and which it left to the CPU."""

    provider: str
    segments: int | None
    taken: list[str] = field(default_factory=list)
    left: list[dict[str, str]] = field(default_factory=list)


class Session(ABC):
    signature: tuple[list[Value], list[Value]] | None = None  # For a package that has none.
    assignment: Assignment | None = None

    @abstractmethod
    def set_inputs(self, feed: list[Array]) -> None: ...

    @abstractmethod
    def invoke(self) -> None:
        """Only this is timed."""

    @abstractmethod
    def outputs(self) -> list[Array]: ...

    def reset(self) -> None:  # noqa: B027
        """Undoes what a run changed, so that no result depends on the runs before it."""

    def clear_memory(self) -> None:  # noqa: B027
        """Frees the buffers that the engine kept from earlier runs, of any model."""

    def time(self, repeats: int) -> list[float]:
        seconds = []
        for _ in range(repeats):
            self.reset()
            start = time.perf_counter()
            self.invoke()
            seconds.append(time.perf_counter() - start)
        return seconds


@dataclass
class FaultSite:
    """A place in a kernel that can have one kind of fault."""

    kernel: str
    kind: str  # As for --kinds.
    layers: list[str]  # The node that this place computes, in each call of the kernel.
    changes: list[str]  # Each variant of the fault, in words.


class Kernels(ABC):
    """A model's compiled loops. The same model and options give the same sites, in order."""

    layers: dict[str, list[str]]  # The names of the nodes in each kernel.
    sites: list[FaultSite]

    @abstractmethod
    def compile(self, fault: tuple[int, int] | None) -> bytes | None:
        """With one change of one site, or none. None if that gives no code, or the same code."""


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def is_cpu_emulated() -> bool:
    """Under qemu-user, a program is told its own architecture, and the kernel keeps the host's."""
    kernel = Path("/proc/sys/kernel/arch")
    return kernel.exists() and ("86" in kernel.read_text()) != ("86" in platform.machine())


class Engine(ABC):
    """The constructor of a subclass takes the engine's options by name, as text."""

    takes: ClassVar[list[str]] = ["onnx"]
    title: str
    version: str
    settings = ""
    cpu = cpu_name()
    true_halves = False
    emulated = is_cpu_emulated()  # Its results are a device's, but its times are not.
    assigns_nodes = False  # Its sessions have an assignment.
    shares_device = False  # Two workers would get in each other's way.
    mutates_kernels = False  # It has kernels(), and its sessions can run in a fork.
    verbose = False
    notes: ClassVar[list[str]] = []  # Warnings for the user, sent with the next reply.

    @abstractmethod
    def load(self, package: Package) -> Session: ...

    def is_connected(self) -> bool:
        """Asked after a failure. A worker that has lost its device ends, and is started again."""
        return True

    def compile(self, package: Package) -> bytes:
        raise BadOption(f"{self.title} does not compile models")

    def kernels(self, package: Package) -> Kernels:
        raise BadOption(f"{self.title} cannot put faults in its kernels")

    def profile(self, package: Package, feed: list[Array]) -> list[tuple[str, float]]:
        return []
