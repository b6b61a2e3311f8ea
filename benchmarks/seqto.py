"""SeQTO's loop (arXiv:2507.12196), written over onnxruntime.quantization."""

import json
import shutil
import statistics
import time
from pathlib import Path

import onnx
from cases import open_session
from judge import sample_score
from onnxruntime import quantization
from onnxruntime.quantization import qdq_loss_debug
from peers import Job, Reader

RANKING_SAMPLES = 30
CALIBRATION_SAMPLES = 50
EVALUATION_SAMPLES = 300


def quantize(job: Job, excluded: list[str]) -> Path:
    path = job.out / "step.bin"
    reader = Reader(job.feeds(job.paths[:CALIBRATION_SAMPLES]))
    quantization.quantize_static(job.model, path, reader, nodes_to_exclude=excluded)
    return path


def rank_nodes(job: Job, quantized: Path) -> list[str]:
    """By the mean of two min-max scaled SQNRs of their outputs, with the most damaged first."""
    activations = []
    for model in (quantized, job.model):
        exposed = job.out / "exposed.bin"
        qdq_loss_debug.modify_model_output_intermediate_tensors(model, exposed)
        reader = Reader(job.feeds(job.paths[:RANKING_SAMPLES]))
        activations.append(qdq_loss_debug.collect_activations(str(exposed), reader))
    errors = qdq_loss_debug.compute_activation_error(
        qdq_loss_debug.create_activation_matching(*activations)
    )
    scores = dict.fromkeys(errors, 0.0)
    for kind in ("qdq_err", "xmodel_err"):
        known = {name: error[kind] for name, error in errors.items() if kind in error}
        low, high = min(known.values()), max(known.values())
        for name in scores:
            scores[name] += (known.get(name, high) - low) / (high - low or 1)

    nodes = onnx.load(job.model, format="protobuf").graph.node
    producers = {output: node for node in nodes for output in node.output}
    ranked = []
    for name in sorted(scores.keys() & producers.keys(), key=lambda name: (scores[name], name)):
        node = producers[name]
        # The quantizer folds these into the node before them.
        if node.op_type in ("Relu", "Clip"):
            node = producers.get(node.input[0], node)
        ranked.append(node.name)
    return list(dict.fromkeys(ranked))


def run_loop(job: Job) -> None:
    """Keeps the smallest step for each budget as it goes, so that a capped run has them too."""
    paths = job.paths[CALIBRATION_SAMPLES:][:EVALUATION_SAMPLES]
    expected = [job.float_session.run(None, feed)[0] for feed in job.feeds(paths)]
    model = quantize(job, [])
    ranked = rank_nodes(job, model)
    for step in range(len(ranked) + 1):
        if step > 0:
            model = quantize(job, ranked[:step])
        session = open_session(model)
        figure = statistics.fmean(
            sample_score(job.case, want, session.run(None, feed)[0])
            for feed, want in zip(job.feeds(paths), expected, strict=True)
        )
        size = model.stat().st_size
        print(json.dumps([step, figure, size, time.process_time()]), flush=True)
        for budget in job.case.budgets:
            best = job.out / f"{budget:g}.onnx"
            if figure >= budget and not best.exists():
                best.with_suffix(".first").write_text(str(time.process_time()))
            if figure >= budget and (not best.exists() or size < best.stat().st_size):
                shutil.copyfile(model, job.out / "best.bin")
                (job.out / "best.bin").replace(best)
        if figure >= 1:
            return
