# For the tests of what real exporters write, and real loaders open. PyPI's torch brings all of CUDA.
name: onnxtune-exporters
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu>=2.9
