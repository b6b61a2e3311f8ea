"""optimum-onnx: a transformers checkpoint to ONNX, with a cache if it generates."""

from converter import Conversion, Job, named
from torch_sources import load_source
from transformers_graphs import MERGED_DECODER, conversion_of


def convert(job: Job) -> Conversion:
    from optimum.exporters.onnx import onnx_export_from_model

    source = load_source(job.kind, job.source)
    onnx_export_from_model(source.module, job.folder, do_validation=False)
    if (job.folder / MERGED_DECODER).exists():  # It holds both, and loaders prefer it.
        for name in ("decoder_model.onnx", "decoder_with_past_model.onnx"):
            (job.folder / name).unlink()
    return conversion_of(named("optimum-onnx"), job.folder, source.module)
