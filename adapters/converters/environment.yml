# For the converters that need PyTorch, whose build on PyPI brings all of CUDA.
name: onnxtune-converters
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu>=2.9,<2.15  # litert-torch takes no later one.
  - torchvision=*=cpu*
