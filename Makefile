# A thin front for the CMake presets. Every target sets up what it needs.

ENV := $(CURDIR)/.conda
READY := .conda/.ready
# Each recipe names the PATH itself: make looks up simple commands before it applies an export.
RUN := env "PATH=$(ENV)/bin:$(PATH)"
CXX_FILES = $(shell find include src tests -name '*.h' -o -name '*.cpp')
EXAMPLE := examples/fashion-mnist

.PHONY: build demo test sanitize lint format clean

build: build/release/build.ninja
	@$(RUN) cmake --build --preset release --target onnxtune_cli

demo: build
	build/bin/onnxtune tune $(EXAMPLE)/model.onnx --data $(EXAMPLE)/samples.npz \
		--preprocess unit --min-agreement 99% -o build/demo --overwrite

test: build/release/build.ninja
	$(RUN) cmake --build --preset release
	$(RUN) ctest --preset release

sanitize: build/sanitize/build.ninja
	$(RUN) cmake --build --preset sanitize
	$(RUN) ctest --preset sanitize

lint: build/release/build.ninja
	$(RUN) python tools/check_layers.py
	@$(RUN) clang-format --dry-run --Werror $(CXX_FILES)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) run-clang-tidy -quiet -p build/release "-extra-arg=-isystem$(ENV)/include"

format: $(READY)
	@$(RUN) clang-format -i $(CXX_FILES)
	$(RUN) ruff format

clean:
	rm -rf build

build/%/build.ninja: $(READY) CMakePresets.json
	$(RUN) cmake --preset $* --log-level=WARNING
	@touch $@

$(READY): environment.yml
	@tools/create_env.sh "$(ENV)"
	@touch $@
