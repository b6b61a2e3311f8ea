name: onnxtune-engines
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # PyPI's torch for Linux is a CUDA build of several GB.
  - pytorch-cpu=2.*=cpu_generic*
