"""Run it beside photos/, which has sub-folders with about a thousand photographs in all."""

import timm
import torch
from torchvision.datasets import ImageFolder

import onnxtune

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
loader = torch.utils.data.DataLoader(ImageFolder("photos", transform), batch_size=32)
exported = torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),))
result = onnxtune.tune(exported, data=loader, no_labels=True, min_agreement=0.95, confidence=0.95)
print(result, result.picks["smallest"].save("resnet18.onnx"), sep="\n")
