# A thin front for the CMake presets. Every target sets up what it needs.

ENV := $(CURDIR)/.conda
READY := .conda/.ready
# Each recipe names the PATH itself: make looks up simple commands before it applies an export.
RUN := env "PATH=$(ENV)/bin:$(PATH)"
CXX_FILES = $(shell find examples include src tests -name '*.h' -o -name '*.cpp')
EXAMPLE := examples/fashion-mnist
JUDGE := build/judge
PEERS := build/peers
EXPORT := build/export
ENGINES := build/engines
RUNTIMES := build/runtimes
CONVERTERS := build/converters
PACKERS := build/packers
LLAMA := build/llama
GENERATORS := build/generators/smollm2/config.json build/generators/whisper-tiny/config.json
OTHER_GENERATORS := $(foreach name,gpt2 flan-t5-small wav2vec2,build/generators/$(name)/config.json)
# The oldest ONNX Runtime for each format, as docs/formats.md states them.
OLD_RUNTIMES := 1.6.0 1.7.0 1.8.0 1.17.0
BLOCK_RUNTIME := 1.23.0
FUZZ_SECONDS := 60
PREFIX := $(HOME)/.local
MPI := OFF
INSTALLED := $(PREFIX:~/%=$(HOME)/%)
MPI_MODULE := $(DESTDIR)$(INSTALLED)/lib/onnxtune/libonnxtune_mpi.so
VERSION := $(word 3,$(shell grep '^project' CMakeLists.txt))
PACKAGE := onnxtune-$(VERSION)-linux-$(shell uname -m)

.PHONY: build install package wheel engines converters demo test test-converters simulate sanitize-build sanitize fuzz bench bench-detector bench-npu bench-language bench-unseen bench-quick lint format clean

build: build/release/build.ninja
	@$(RUN) cmake --build --preset release --target onnxtune_cli onnxtune

# The caller's own mpicxx comes before the environment's. It builds the MPI module itself, because
# the environment's compiler cannot link a system's libraries.
install: $(READY)
	@$(RUN) cmake --preset package --log-level=WARNING
	@$(RUN) cmake --build --preset package
	@$(RUN) cmake --install build/package --strip --prefix "$(INSTALLED)" >/dev/null
	@rm -f "$(MPI_MODULE)"
ifneq ($(filter ON on 1 yes,$(MPI)),)
	@env "PATH=$(PATH):$(ENV)/bin" mpicxx -std=c++17 -O2 -shared -fPIC -Isrc \
		-DMPICH_SKIP_MPICXX -DOMPI_SKIP_MPICXX src/mpi/*.cpp -o "$(MPI_MODULE)"
endif
	@echo "Installed $(PREFIX)/bin/onnxtune"

package:
	@rm -rf build/staged
	@$(MAKE) -s install "PREFIX=$(CURDIR)/build/staged/$(PACKAGE)" MPI=OFF DESTDIR=
	@tar -C build/staged --owner=0 --group=0 --sort=name -czf build/staged/archive $(PACKAGE)
	@mv build/staged/archive build/$(PACKAGE).tar.gz
	@rm -rf build/staged
	@echo "Wrote build/$(PACKAGE).tar.gz"

wheel: $(READY) $(PACKERS)/.ready
	@rm -rf build/unrepaired
	$(PACKERS)/bin/python -m pip wheel --quiet --no-deps --no-build-isolation -w build/unrepaired .
	$(RUN) $(PACKERS)/bin/auditwheel repair --plat manylinux_2_28_$(shell uname -m) --only-plat \
		-w dist build/unrepaired/*.whl

engines: $(ENGINES)/.ready

converters: $(foreach name,torch litert-torch tensorflow onnx2tf,$(CONVERTERS)/$(name)/.ready)

demo: build
	build/bin/onnxtune tune $(EXAMPLE)/model.onnx --data $(EXAMPLE)/samples.npz \
		--preprocess unit --min-agreement 99% -o build/demo --overwrite

test: build/release/build.ninja $(JUDGE)/.ready $(RUNTIMES)/.ready $(CONVERTERS)/torch/.ready engines
	$(RUN) cmake --build --preset release
	$(RUN) ctest --preset release
	@$(MAKE) -s wheel
	@rm -rf build/installed
	$(JUDGE)/bin/python -m pip install --quiet --no-deps --no-index --find-links dist \
		--target build/installed onnxtune==$(VERSION)
	$(JUDGE)/bin/python -m pytest -q -rs -n 2 --dist loadgroup

test-converters: build $(JUDGE)/.ready engines converters
	$(JUDGE)/bin/python -m pytest -q -n 2 -m converters tests/outside/converters_test.py \
		tests/outside/tensorflow_test.py

simulate: build
	build/release/tests/unit_tests --gtest_also_run_disabled_tests --gtest_filter='*DISABLED_AreRare*'

sanitize-build: build/sanitize/build.ninja
	$(RUN) cmake --build --preset sanitize

sanitize: sanitize-build
	$(RUN) ctest --preset sanitize

fuzz: build/fuzz/build.ninja
	$(RUN) cmake --build --preset fuzz
	mkdir -p build/fuzz/corpus
	build/fuzz/tests/fuzz_parsers -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=10 \
		-dict=tests/fuzz/words.dict -artifact_prefix=build/fuzz/ build/fuzz/corpus tests/fuzz/inputs

bench: build $(PEERS)/.ready $(LLAMA)/.ready build/prepared $(GENERATORS)
	$(PEERS)/bin/python benchmarks/side_by_side.py $(BENCH_FLAGS)
	$(PEERS)/bin/python benchmarks/language.py

bench-language: build $(PEERS)/.ready $(LLAMA)/.ready $(GENERATORS)
	$(PEERS)/bin/python benchmarks/language.py $(BENCH_FLAGS)

bench-unseen: build $(PEERS)/.ready $(OTHER_GENERATORS)
	$(PEERS)/bin/python benchmarks/unseen_budgets.py $(BENCH_FLAGS)

bench-detector: build $(PEERS)/.ready
	$(PEERS)/bin/python benchmarks/detector.py $(BENCH_FLAGS)

bench-npu: build engines build/npu/.ready
	build/npu/bin/python benchmarks/npu.py $(BENCH_FLAGS)

bench-quick: build $(PEERS)/.ready
	$(PEERS)/bin/python benchmarks/side_by_side.py --quick $(BENCH_FLAGS)

lint: build/release/build.ninja
	$(RUN) python tools/check_layers.py
	$(RUN) python tools/check_includes.py
	@$(RUN) clang-format --dry-run --Werror $(CXX_FILES)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) actionlint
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
	@tools/create_env.sh "$(ENV)" $<
	@tools/keep_licences.sh "$(ENV)"
	@touch $@

$(ENGINES)/.ready: adapters/environment.yml adapters/requirements.txt
	@tools/create_env.sh "$(CURDIR)/$(@D)" $<
	$(@D)/bin/python -m pip install --quiet -r adapters/requirements.txt
	@touch $@

$(LLAMA)/.ready: benchmarks/llama_cpp.yml
	@tools/create_env.sh "$(CURDIR)/$(@D)" $<
	@touch $@

$(CONVERTERS)/torch/.ready: tests/requirements-exporters.txt
$(CONVERTERS)/torch/.ready $(CONVERTERS)/litert-torch/.ready: $(CONVERTERS)/%/.ready: \
		adapters/converters/environment.yml adapters/converters/%.txt
	@tools/create_env.sh "$(CURDIR)/$(@D)" adapters/converters/environment.yml
	$(@D)/bin/python -m pip install --quiet --no-compile $(addprefix -r ,$(filter %.txt,$^))
	@touch $@

# Each runtime is a folder for PYTHONPATH. The old ones share an old Python; the others take the judge's.
$(RUNTIMES)/.ready: tests/old_python.yml $(JUDGE)/.ready
	@rm -rf $(@D)
	@tools/create_env.sh "$(CURDIR)/$(@D)/python" $<
	$(@D)/python/bin/python -m pip install --quiet numpy
	for version in $(OLD_RUNTIMES); do \
		$(@D)/python/bin/python -m pip install --quiet --no-deps --target $(@D)/$$version \
			onnxruntime==$$version || exit; \
	done
	$(JUDGE)/bin/python -m pip install --quiet --no-deps --target $(@D)/$(BLOCK_RUNTIME) \
		onnxruntime==$(BLOCK_RUNTIME)
	$(JUDGE)/bin/python -m pip install --quiet --no-deps --target $(@D)/newest onnxruntime
	@touch $@

build/prepared: | $(EXPORT)/.ready
	$(EXPORT)/bin/python benchmarks/prepare.py

build/generators/smollm2/config.json: REPOSITORY := HuggingFaceTB/SmolLM2-135M-Instruct
build/generators/whisper-tiny/config.json: REPOSITORY := openai/whisper-tiny
build/generators/gpt2/config.json: REPOSITORY := openai-community/gpt2
build/generators/flan-t5-small/config.json: REPOSITORY := google/flan-t5-small
build/generators/wav2vec2/config.json: REPOSITORY := facebook/wav2vec2-base-960h
$(GENERATORS) $(OTHER_GENERATORS): | $(EXPORT)/.ready
	$(EXPORT)/bin/optimum-cli export onnx -m $(REPOSITORY) $(@D).part
	@mv $(@D).part $(@D)

$(JUDGE)/.ready: tests/requirements.txt
$(PEERS)/.ready: benchmarks/requirements.txt
build/npu/.ready: benchmarks/requirements-npu.txt
$(EXPORT)/.ready: benchmarks/requirements-export.txt
$(PACKERS)/.ready: tools/requirements-wheel.txt
$(CONVERTERS)/tensorflow/.ready: adapters/converters/tensorflow.txt
$(CONVERTERS)/onnx2tf/.ready: adapters/converters/onnx2tf.txt
$(JUDGE)/.ready $(PEERS)/.ready $(EXPORT)/.ready $(PACKERS)/.ready $(CONVERTERS)/tensorflow/.ready \
		$(CONVERTERS)/onnx2tf/.ready build/npu/.ready: $(READY)
	$(RUN) python -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r $(filter %.txt,$^)
	@touch $@
