"""A model whose kernels are compiled one by one, so that a mutant costs one kernel and a link."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx
import tvm
from interface import FaultSite, Kernels, Package
from tvm import relax, s_tir, tirx
from tvm.support import cc
from tvm_faults import STATEMENTS, Change, faults_of, plain
from tvm_layers import BeforeFusion, import_with_names, marked_copy, nodes_of_blocks
from tvm_trees import nodes_in, replaced

if TYPE_CHECKING:
    from tvm_adapter import Adapter


def statements_of(kernel: Any, nodes: list[list[int]]) -> Iterator[tuple[Any, str, list[int]]]:
    """Each with the name and nodes of the first block inside it, or else the nearest around it."""
    blocks = nodes_in(kernel, s_tir.SBlock)
    of_block = {block.__chandle__(): own for block, own in zip(blocks, nodes, strict=True)}
    around: dict[int, Any] = {}
    for block in blocks:
        for statement in nodes_in(block, STATEMENTS):
            around.setdefault(statement.__chandle__(), block)
    for statement in nodes_in(kernel, STATEMENTS):
        block = [*nodes_in(statement, s_tir.SBlock), around.get(statement.__chandle__())][0]
        if block is not None and (own := of_block[block.__chandle__()]):
            yield statement, plain(block.name_hint), own


class TvmKernels(Kernels):
    def __init__(self, engine: "Adapter", package: Package) -> None:
        self.engine = engine
        self.folder = tempfile.TemporaryDirectory()
        model = onnx.load(package.path)
        names = [node.name for node in model.graph.node]
        module = engine.prepared(import_with_names(model), set())
        unfused: list[Any] = []
        with engine.passes(set(), engine.verbose, BeforeFusion(unfused)), engine.target:
            self.module = engine.pipeline()(module)
        with engine.passes(set(), verbose=False), engine.target:
            marked = engine.pipeline()(marked_copy(unfused[0]))

        self.sites = []
        self.changes: list[tuple[Any, list[Change]]] = []
        self.layers = {}
        for kernel, blocks in nodes_of_blocks(self.module, marked).items():
            self.layers[kernel] = [names[node] for node in sorted(set().union(*blocks))]
            for statement, block, nodes in statements_of(self.module[kernel], blocks):
                layers = [names[node] for node in sorted(nodes)]
                for kind, changes in faults_of(statement):
                    words = [f"in {block}, {change.description}" for change in changes]
                    self.sites.append(FaultSite(kernel, kind, layers, words))
                    self.changes.append((statement, changes))
        self.objects: dict[str, Path] = {}

    def compile_kernel(self, name: str, kernel: Any, file: str) -> Path:
        path = Path(self.folder.name, file)
        with self.engine.passes(set(), verbose=False):
            code = tirx.build(tvm.IRModule({name: kernel}), self.engine.target)
        code.write_to_file(str(path))
        return path

    def compile_original(self) -> dict[str, Path]:
        """An object file for each kernel; and under no name, one with the calls and the weights."""
        functions = sorted(self.module.functions.items(), key=lambda item: item[0].name_hint)
        kernels = {name: code for name, code in functions if isinstance(code, tirx.PrimFunc)}
        objects = {
            name.name_hint: self.compile_kernel(name.name_hint, kernel, f"{number}.o")
            for number, (name, kernel) in enumerate(kernels.items())
        }
        # With no kernel at all, TVM would not look for any in the library.
        left_out = list(kernels)[1:]
        rest = {name: code for name, code in functions if name not in left_out}
        with self.engine.passes(set(), verbose=False):
            frame = relax.build(
                tvm.IRModule(rest, self.module.attrs), self.engine.target, None, None
            )
        files: list[str] = []
        frame.export_library(
            "unused.so", fcompile=lambda _, made: files.extend(made), workspace_dir=self.folder.name
        )
        return {**objects, "": Path(files[-1])}

    def link(self, objects: dict[str, Path]) -> bytes:
        path = Path(self.folder.name, "model.so")
        cc.create_shared(str(path), list(map(str, objects.values())), cc=self.engine.cc or None)
        return path.read_bytes()

    def compile(self, fault: tuple[int, int] | None) -> bytes | None:
        self.objects = self.objects or self.compile_original()
        if fault is None:
            return self.link(self.objects)
        site, variant = fault
        name, (statement, changes) = self.sites[site].kernel, self.changes[site]
        try:
            kernel = replaced(self.module[name], statement, changes[variant].make())
            mutant = self.compile_kernel(name, kernel, "mutant.o")
        except (RuntimeError, ValueError):  # Such as a division by a constant that is now 0.
            return None
        if mutant.read_bytes() == self.objects[name].read_bytes():
            return None
        return self.link({**self.objects, name: mutant})
