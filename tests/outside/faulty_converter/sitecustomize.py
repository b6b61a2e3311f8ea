"""With this folder in PYTHONPATH, the real converters get the fault that $FAULT names."""

import os
import sys


def drop_softmax(graph):
    node = next(node for node in graph.node if node.op_type == "Softmax")
    node.op_type = "Identity"
    del node.attribute[:]


def swap_activation(graph):
    next(node for node in graph.node if node.op_type == "Relu").op_type = "Abs"


def freeze_inside(graph):
    """As a trace does: the input still declares a free axis, and a node has the size $FROZEN."""
    node = next(node for node in graph.node if node.op_type == "Shape")
    size = int(os.environ["FROZEN"])
    node.CopyFrom(onnx.helper.make_node("Constant", [], node.output, value_ints=[size]))


def freeze_input(graph):
    for value in graph.input:
        value.type.tensor_type.shape.dim[0].dim_value = 2


def forget_positions(graph):
    """Right on the first step alone."""
    for node in graph.node:
        node.input[:] = ["from_zero" if name == "position_ids" else name for name in node.input]
    nodes = onnx.parser.parse_graph("""g () => () {
        least = ReduceMin(position_ids)
        from_zero = Sub(position_ids, least)
    }""").node
    for node in reversed(nodes):
        graph.node.insert(0, node)


def spoil(path):
    model = onnx.load(path)
    globals()[os.environ["FAULT"]](model.graph)
    del model.graph.value_info[:]
    onnx.save(model, path)


def wrap(owner, name, before=lambda *_, **__: None, after=lambda *_, **__: None):
    real = getattr(owner, name)

    def faulty(*args, **options):
        before(*args, **options)
        result = real(*args, **options)
        after(*args, **options)
        return result

    setattr(owner, name, faulty)


if sys.orig_argv[1].endswith("convert.py") and sys.orig_argv[2] == os.environ["FAULTY"]:
    import onnx

    if sys.orig_argv[2] == "torch_onnx":
        import torch

        wrap(torch.onnx.ONNXProgram, "save", after=lambda _, path: spoil(path))
    elif sys.orig_argv[2] == "optimum":
        import optimum.exporters.onnx as exporter

        def after(_, folder, **__):
            spoil(folder / "model.onnx")

        wrap(exporter, "onnx_export_from_model", after=after)
    else:
        import onnx2tf

        wrap(onnx2tf, "convert", before=lambda **options: spoil(options["input_onnx_file_path"]))
