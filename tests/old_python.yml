# The wheels of the oldest ONNX Runtimes that the tests try end at this Python.
name: onnxtune-old-python
channels:
  - conda-forge
dependencies:
  - python=3.8
  - pip
