"""torch.onnx: a .pt2 program, a checkpoint or a torchvision model to ONNX."""

import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnxscript  # noqa: F401  # torch.onnx would miss it only after the trace.
import torch
from converter import Check, Conversion, Job
from interface import BadOption
from torch_programs import example_sizes, load_program
from torch_sources import Source, load_source
from transformers_graphs import BATCH, TOKENS, conversion_of, image_sides

NAME = f"torch.onnx {torch.__version__}"


class ByName(torch.nn.Module):
    def __init__(self, model: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: Any) -> list[Any]:
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return [results[name] for name in self.outputs]


def export(module: Any, example: tuple[Any, ...], folder: Path, **options: Any) -> None:
    program = torch.onnx.export(module, example, dynamo=True, verbose=False, **options)
    for node in program.model.graph.all_nodes():  # These name the paths of this machine.
        node.metadata_props.pop("pkg.torch.onnx.stack_trace", None)
    program.save(folder / "model.onnx")


def transformers_example(model: Any) -> dict[str, Any]:
    """Axes of size 1 would be frozen, and so would a mask that hides nothing."""
    config, main = model.config, model.main_input_name
    if main == "pixel_values":
        return {main: torch.randn(2, getattr(config, "num_channels", 3), *image_sides(config))}
    if main == "input_values":
        return {main: torch.randn(2, 8000)}
    if main != "input_ids":
        raise BadOption(f"takes {main}, for which torch.onnx has no example")
    mask = torch.tensor([[1] * 9, [1] * 6 + [0] * 3])
    example = {main: 3 * mask, "attention_mask": mask}
    takes_types = "token_type_ids" in inspect.signature(model.forward).parameters
    if takes_types and getattr(config, "type_vocab_size", 0) > 1:
        example["token_type_ids"] = 0 * mask
    return example


def export_transformers(model: Any, job: Job) -> Conversion:
    from transformers import AutoTokenizer

    if model.can_generate():
        raise BadOption("generates, and only optimum exports its cache")
    example = transformers_example(model)
    with torch.no_grad():
        names = [name for name, value in model(**example).items() if torch.is_tensor(value)]
    axes = {0: BATCH} if "pixel_values" in example else {0: BATCH, 1: TOKENS}
    export(
        ByName(model, list(example), names).eval(),
        tuple(example.values()),
        job.folder,
        input_names=list(example),
        output_names=names,
        dynamic_shapes=[tuple(axes for _ in example)],
    )
    if "input_ids" in example:  # Older checkpoints have a vocabulary, but no tokenizer.json.
        with suppress(OSError, TypeError, ValueError):
            tokenizer = AutoTokenizer.from_pretrained(job.source, trust_remote_code=False)
            tokenizer.save_pretrained(job.folder)
    return conversion_of(NAME, job.folder, model)


def export_image_model(source: Source, image: list[int], folder: Path) -> Conversion:
    example = torch.randn(2, *image)
    with torch.no_grad():
        results = source.module(example)
    names = list(results) if isinstance(results, dict) else ["logits"]
    options = {"input_names": ["pixel_values"], "output_names": names}
    export(source.module, (example,), folder, dynamic_shapes=[{0: BATCH}], **options)
    source.save_config(folder)
    inputs = [{"name": "pixel_values", "type": "float32", "shape": [BATCH, *image]}]
    outputs = [{"name": name, "type": "float32", "shape": None} for name in names]
    return Conversion(NAME, checks=[Check("model.onnx", inputs, outputs)])


def convert(job: Job) -> Conversion:
    if job.kind == "pt2":
        program = load_program(job.source)
        export(program, (), job.folder)
        return Conversion(NAME, sizes=example_sizes(program))
    source = load_source(job.kind, job.source)
    if source.image:
        return export_image_model(source, source.image, job.folder)
    return export_transformers(source.module, job)
