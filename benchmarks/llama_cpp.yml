name: onnxtune-llama-cpp
channels:
  - conda-forge
dependencies:
  - llama.cpp=*=cpu*
