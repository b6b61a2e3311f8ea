"""Train the demo's model on Fashion-MNIST, and save it with 2,000 labelled test images.

Needs torch, onnx, numpy and Debian's dataset-fashion-mnist package. See README.md beside this file.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from torch import nn

BATCH = 128
TEST_SAMPLES = 2000


def read_split(folder: Path, split: str) -> tuple[npt.NDArray[np.uint8], npt.NDArray[np.uint8]]:
    """Return the images and labels of `train` or `t10k`, from the gzipped IDX files."""
    images = gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28),
        np.frombuffer(labels, np.uint8, offset=8),
    )


def conv_bn(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.a = conv_bn(width, width)
        self.b = conv_bn(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.b(torch.relu(self.a(x))))


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_bn(1, 32)
        self.block1 = Residual(32)
        self.down = conv_bn(32, 64, stride=2)
        self.block2 = Residual(64)
        self.head = nn.Linear(64, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.block1(nn.functional.max_pool2d(torch.relu(self.stem(x)), 2))
        x = self.block2(torch.relu(self.down(x)))
        return self.head(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def to_input(images: npt.NDArray[np.uint8]) -> torch.Tensor:
    """The same scaling as `--preprocess unit`."""
    return torch.tensor(images, dtype=torch.float32).unsqueeze(1) / 255


def train(images: torch.Tensor, labels: torch.Tensor, epochs: int) -> Net:
    net = Net()
    optimizer = torch.optim.AdamW(net.parameters(), weight_decay=0.02)
    steps = epochs * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.006, total_steps=steps)
    for epoch in range(epochs):
        for batch in torch.randperm(len(images)).split(BATCH):
            loss = nn.functional.cross_entropy(net(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)
    net.eval()
    return net


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args()

    torch.manual_seed(0)
    images, labels = read_split(args.dataset, "train")
    net = train(to_input(images), torch.tensor(labels, dtype=torch.int64), args.epochs)

    images, labels = (array[:TEST_SAMPLES] for array in read_split(args.dataset, "t10k"))
    with torch.no_grad():
        accuracy = (net(to_input(images)).argmax(1).numpy() == labels).mean()
    print(f"accuracy on the {TEST_SAMPLES} saved test images: {accuracy:.1%}")
    np.savez_compressed(args.output / "samples.npz", image=images, labels=labels)
    # BatchNorm stays in the file, so that the demo shows it being folded.
    torch.onnx.export(
        net,
        (to_input(images[:1]),),
        args.output / "model.onnx",
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=13,
        do_constant_folding=False,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
