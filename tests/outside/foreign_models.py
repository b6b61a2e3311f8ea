"""Writes y = relu(x @ w + b), z = k + k as model.tflite and model.pt2, from weights.npz.

int8.tflite is the same layer on a 4x4 grey image, with int8 at both ends.

It runs in the engines' Python, in the folder that holds the weights.
"""

from pathlib import Path

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def tflite(w, b):
    def tensor(name, shape, kind=schema.TensorType.FLOAT32, buffer=0):
        sizes = [abs(size) for size in shape]
        return table(
            "Tensor", name=name, shape=sizes, shapeSignature=shape, type=kind, buffer=buffer
        )

    tensors = [
        tensor("x", [-1, len(w)]),
        tensor("k", [3], schema.TensorType.INT32),
        tensor("w", list(w.T.shape), buffer=1),
        tensor("b", list(b.shape), buffer=2),
        tensor("y", [-1, len(b)]),
        tensor("z", [3], schema.TensorType.INT32),
    ]
    relu = table(
        "FullyConnectedOptions", fusedActivationFunction=schema.ActivationFunctionType.RELU
    )
    options = {
        "builtinOptionsType": schema.BuiltinOptions.FullyConnectedOptions,
        "builtinOptions": relu,
    }
    operators = [
        table("Operator", opcodeIndex=0, inputs=[0, 2, 3], outputs=[4], **options),
        table("Operator", opcodeIndex=1, inputs=[1, 1], outputs=[5]),
    ]
    graph = table("SubGraph", tensors=tensors, inputs=[0, 1], outputs=[4, 5], operators=operators)
    return packed(graph, ["FULLY_CONNECTED", "ADD"], w, b)


def int8_tflite(w, b):
    def tensor(name, shape, buffer=0, scale=None, zero_point=0):
        if scale is None:
            return table("Tensor", name=name, shape=shape, buffer=buffer)
        grid = table("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
        return table(
            "Tensor", name=name, shape=shape, type=schema.TensorType.INT8, quantization=grid
        )

    tensors = [
        tensor("x", [1, 4, 4, 1], scale=1 / 255, zero_point=-128),
        tensor("levels", [1, 4, 4, 1]),
        tensor("w", list(w.T.shape), buffer=1),
        tensor("b", list(b.shape), buffer=2),
        tensor("sums", [1, len(b)]),
        tensor("y", [1, len(b)], scale=0.06, zero_point=10),
    ]
    options = {
        "builtinOptionsType": schema.BuiltinOptions.FullyConnectedOptions,
        "builtinOptions": table("FullyConnectedOptions"),
    }
    operators = [
        table("Operator", opcodeIndex=0, inputs=[0], outputs=[1]),
        table("Operator", opcodeIndex=1, inputs=[1, 2, 3], outputs=[4], **options),
        table("Operator", opcodeIndex=2, inputs=[4], outputs=[5]),
    ]
    graph = table("SubGraph", tensors=tensors, inputs=[0], outputs=[5], operators=operators)
    return packed(graph, ["DEQUANTIZE", "FULLY_CONNECTED", "QUANTIZE"], w, b)


def packed(graph, operators, w, b):
    numbers = [getattr(schema.BuiltinOperator, name) for name in operators]
    codes = [table("OperatorCode", builtinCode=n, deprecatedBuiltinCode=n) for n in numbers]
    stored = [table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)) for array in (w.T, b)]
    buffers = [table("Buffer"), *stored]
    model = table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return builder.Output()


class Dense(torch.nn.Module):
    def __init__(self, w, b):
        super().__init__()
        self.w, self.b = (torch.nn.Parameter(torch.from_numpy(array)) for array in (w, b))

        self.register_buffer("runs", torch.zeros(1, dtype=torch.int32))

    def forward(self, x, times, k):
        """It changes an input and a buffer, and the next run must see neither change."""
        z = k.mul_(times) + self.runs
        self.runs.add_(1)
        return {"y": torch.relu(x @ self.w + self.b), "z": z}


weights = np.load("weights.npz")
Path("model.tflite").write_bytes(tflite(**weights))
Path("int8.tflite").write_bytes(int8_tflite(**weights))
program = torch.export.export(
    Dense(**weights),
    (torch.zeros(2, len(weights["w"])), 2),
    {"k": torch.zeros(3, dtype=torch.int32)},
    dynamic_shapes={"x": {0: torch.export.Dim("batch")}, "times": None, "k": None},
)
torch.export.save(program, "model.pt2")
