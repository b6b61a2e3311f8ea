"""litert-torch: a .pt2 program or a torchvision model to LiteRT, at fixed sizes."""

from typing import Any

import litert_torch
import torch
from converter import Check, Conversion, Job, NeedsShape, in_signature_order, named
from torch.utils._pytree import tree_leaves, tree_unflatten
from torch_programs import load_program, tensor_inputs
from torch_sources import load_source


class Flat(torch.nn.Module):
    """Takes and gives plain lists of tensors, which the signature then numbers."""

    def __init__(self, module: Any, program: Any = None) -> None:
        super().__init__()
        self.module, self.program, self.training = module, program, False

    def forward(self, *tensors: Any) -> list[Any]:
        if not self.program:
            return list(tree_leaves(self.module(*tensors)))
        given = iter(tensors)
        specs = self.program.graph_signature.input_specs
        arguments = [spec.arg for spec in specs if spec.kind.name == "USER_INPUT"]
        leaves = [one.value if hasattr(one, "value") else next(given) for one in arguments]
        args, kwargs = tree_unflatten(leaves, self.program.call_spec.in_spec)
        return list(tree_leaves(self.module(*args, **kwargs)))


def program_example(program: Any, job: Job) -> tuple[Any, ...]:
    inputs = tensor_inputs(program)
    declared = {
        name: [size if isinstance(size, int) else None for size in traced.shape]
        for name, traced in inputs.items()
    }
    example = []
    for name, sizes in job.sizes_of(declared).items():
        if None in sizes:
            raise NeedsShape(f"input '{name}' has a free axis, which litert-torch cannot keep")
        example.append(torch.zeros(sizes, dtype=inputs[name].dtype))
    return tuple(example)


def convert(job: Job) -> Conversion:
    if job.kind == "pt2":
        program = load_program(job.source)
        module, example = Flat(program.module(), program), program_example(program, job)
    else:
        source = load_source(job.kind, job.source)
        source.save_config(job.folder)
        sizes = job.sizes_of({"pixel_values": [None, *(source.image or [])]})["pixel_values"]
        module, example = Flat(source.module), (torch.zeros([size or 1 for size in sizes]),)
    path = job.folder / "model.tflite"
    litert_torch.convert(module, example).export(str(path))
    with torch.no_grad():
        outputs = [f"output_{i}" for i in range(len(module(*example)))]
    inputs = [f"args_{i}" for i in range(len(example))]
    conversion = in_signature_order(named("litert-torch"), path, inputs, outputs)
    if job.kind != "pt2":
        image = {"name": "pixel_values", "type": "float32", "shape": list(example[0].shape)}
        results = [{"name": name, "type": "float32", "shape": None} for name in outputs]
        conversion.checks = [Check(path.name, [image], results)]
    return conversion
