"""Usage: timm_model.py FOLDER, which has a sub-folder of images for each of ImageNet's classes."""

import sys

import timm
import torch
from torchvision.datasets import ImageFolder

import onnxtune

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
loader = torch.utils.data.DataLoader(ImageFolder(sys.argv[1], transform), batch_size=32)
exported = torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),))
result = onnxtune.tune(exported, data=loader, min_agreement=0.95, confidence=0.95, output="out")
print(result)
