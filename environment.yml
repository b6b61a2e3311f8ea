name: onnxtune
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx=15.2
  - sysroot_linux-64=2.28
  - cmake=4.3
  - ninja=1.13
  - ccache=4.14  # 4.12 and 4.13 cannot serve one checkout from the cache of another
  - pkg-config=0.29
  - patchelf=0.17  # makes the package relocatable
  # Libraries
  - onnxruntime-cpp=1.24.2=*_cpu
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - cli11=2.6
  - nlohmann_json=3.12
  - libjpeg-turbo=3.1
  - libpng=1.6
  - zlib=1.3
  - libwebp-base=1.6
  - libcurl=8.20  # newer builds pull in libpsl and ICU
  - openssl=3
  - libhwy=1.3
  - eigen=5.0
  - libzip=1.11
  - xxhash=0.8
  - libutf8proc=2
  - pcre2=10
  - pugixml=1.15
  - yaml-cpp=0.8
  - libsndfile=1.2
  - soxr=0.1
  - indicators=2.3
  - mpich=5.0  # for several machines
  - nanobind=2.12
  # Tests
  - compiler-rt22=22.1.0  # libFuzzer
  - gtest=1.17
  - rapidcheck=2023.4.13
  - openssh=10  # sshd, for remote workers
  # Lint
  - clang-tools=22.1.0  # older ones also search system headers, which triples the time
  - clang-22=22.1.0  # builtin headers for clang-tidy
  - libclang13=22.1.0  # else a second LLVM is pulled in
  - python=3.12
  - ruff
  - mypy
  - numpy=2  # for its types
  - actionlint=1.7
