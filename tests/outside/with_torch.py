"""Run by wheel_test.py, in the Python that has PyTorch and Hugging Face's datasets."""

import datasets
import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

import onnxtune

torch.manual_seed(0)
layers = [torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(576, 5)]
model = torch.nn.Sequential(*layers).eval()
images = torch.randn(150, 3, 8, 8)
labels = model(images).argmax(1)
exported = torch.onnx.export(model, (images[:1],), input_names=["x"], output_names=["logits"])
pairs = TensorDataset(images, labels)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(zip(images, labels, strict=True))


rows = datasets.Dataset.from_dict(
    {"x": images.tolist(), "label": labels.tolist(), "id": ["a"] * 150}
)
hashes = set()
for data in (
    (images.requires_grad_(), labels),
    pairs,
    DataLoader(TensorDataset(images.detach(), labels), batch_size=32, num_workers=1),
    DataLoader(Stream(), batch_size=7),
    Stream(),
    rows,
    rows.with_format("torch"),
    DataLoader(rows.with_format("torch"), batch_size=16),
    DataLoader(rows, batch_size=16),
    DataLoader(pairs, batch_size=2, collate_fn=lambda batch: tuple(zip(*batch, strict=True))),
    DataLoader(pairs, batch_size=2, collate_fn=list),
    DataLoader(
        pairs, batch_size=9, collate_fn=lambda batch: torch.utils.data.default_collate(batch)
    ),
):
    found = onnxtune.eval(exported, data=data)
    assert found.results[0].metrics["accuracy"].value == 1 and found.data.samples == 150
    hashes.add(found.data.hash)
assert len(hashes) == 1

assert (
    onnxtune.eval(exported, data=DataLoader(pairs, 8, sampler=range(130, 150))).data.samples == 20
)

halves = images.detach().bfloat16()
ran = onnxtune.run(exported, data=DataLoader(TensorDataset(halves), batch_size=64))
got = np.concatenate([outputs["logits"] for outputs in ran.arrays])
np.testing.assert_allclose(got, model(halves.float()).detach(), atol=1e-5)

loader = DataLoader(pairs, batch_size=32, shuffle=True)
result = onnxtune.tune(exported, data=loader, min_agreement=0.9, pick="smallest")
assert result.picks["smallest"].size_ratio < 0.5
