# Each target installs the packages that it needs into .env/, then runs a CMake preset.
# docs/building.md describes the targets and the variables.

CUDA ?= $(if $(shell command -v nvidia-smi),1,0)
# With no GPU to ask, the oldest architecture: a driver as new as nvcc runs its PTX on all later ones.
CUDA_ARCHITECTURES ?= $(or $(gpu_architectures),75)
BENCH_FLAGS ?=
ASAN_TESTS ?= asan
FUZZ_SECONDS ?= 600
IMAGE_FLAGS ?=
SOAK_SECONDS ?= 900

export PATH := $(CURDIR)/.env/build/bin:$(PATH)

gpu_architectures = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
  awk '$$1 + 0 >= 7.5 && !seen[$$1]++ { print $$1 * 10 }' | paste -sd';')
with_cuda = $(if $(filter 1,$(CUDA)),$(1))
install = scripts/environment.sh base $(call with_cuda,cuda)
configure = cmake --log-level=NOTICE -DGRIDSNIP_CUDA=$(CUDA) \
  "-DCMAKE_CUDA_ARCHITECTURES=$(CUDA_ARCHITECTURES)" --preset
pip_install = .env/python/bin/python -m pip install --quiet --disable-pip-version-check
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1)))
cxx_files = $(call files,'*.h' '*.cc' '*.cu' '*.cuh')
linters = lint-format lint-proto lint-python lint-tidy

.PHONY: demo test bench bench-operators bench-service gpu-bundle lint format clean
.PHONY: package test-deploy test-image test-wheel soak
.PHONY: test-asan test-tsan fuzz
.PHONY: build-tests build-python build-bench lint-tools $(linters)
# The targets share .env/ and build/. Ninja and the tools use every core by themselves.
.NOTPARALLEL:

demo:
	$(install)
	$(configure) demo
	cmake --build --preset demo
	examples/demo/run.sh build/bin build/demo.png

# The GPUs that it will run on are unknown, so the default is the list of cmake/Settings.cmake.
package: CUDA_ARCHITECTURES =
package:
	$(install)
	$(configure) demo
	cmake --build build --target package

build-tests:
	$(install) test
	$(configure) test
	cmake --build --preset test

# pip's packages lie over conda's, whose OpenCV would need another protobuf.
build-python:
	$(install) test
	python -m venv --system-site-packages --without-pip .env/python
	$(pip_install) --requirement tests/python/requirements.txt
	$(pip_install) --no-build-isolation ./client/python

test: build-tests build-python
	ctest --preset test --parallel $(shell nproc)
	GRIDSNIP_TORCH_LIBRARY=build/lib/libgridsnip_torch.so pytest -q -rs tests/torch
	GRIDSNIP_TORCH_LIBRARY=build/lib/libgridsnip_torch.so \
	  .env/python/bin/python -m pytest -q -rs tests/python

# The group `lint` has Clang.
test-asan:
	scripts/environment.sh base test lint
	cmake --log-level=NOTICE --preset asan
	cmake --build --preset asan
	ctest --preset $(ASAN_TESTS) --parallel $(shell nproc)

test-tsan:
	scripts/environment.sh base test lint
	cmake --log-level=NOTICE --preset tsan
	cmake --build --preset tsan
	build/tsan/bin/engine_test
	build/tsan/bin/server_parts_test

fuzz:
	scripts/environment.sh base test lint
	cmake --log-level=NOTICE --preset asan -DGRIDSNIP_FUZZ_SECONDS=$(FUZZ_SECONDS)
	cmake --build --preset asan --target fuzz

test-deploy: build-tests
	$(install) deploy
	pytest -q tests/deploy

test-wheel: build-python
	tests/install/wheel.sh .env/python/bin/python

test-image:
	tests/deploy/image.sh "--build-arg=CUDA_ARCHITECTURES=$(CUDA_ARCHITECTURES)" $(IMAGE_FLAGS)

soak: build-tests
	build/bin/gridsnip-soak --seconds $(SOAK_SECONDS)

build-bench:
	$(install) $(call with_cuda,npp) test peers
	$(configure) bench
	cmake --build --preset bench --target gridsnip_torch_python $(call with_cuda,gpu_peers)

bench: bench-operators bench-service

# PyTorch would load the system's libstdc++ first, which may be older than the operators need.
bench-operators: build-bench
	LD_PRELOAD=$(CURDIR)/.env/build/lib/libstdc++.so.6 .env/peers/bin/python tests/bench/main.py \
	  --libraries build/bench/lib --out build/bench.json $(BENCH_FLAGS)

bench-service:
	$(install) test peers triton
	$(configure) test
	cmake --build --preset bench-service
	.env/peers/bin/python tests/bench/service/main.py --build build --triton .env/triton \
	  --out build/bench.json $(BENCH_FLAGS)

# The host's GPU is unknown here, so the default is the release list of cmake/Settings.cmake.
gpu-bundle: override CUDA = 1
gpu-bundle: CUDA_ARCHITECTURES =
gpu-bundle: build-tests build-bench
	scripts/gpu_host.sh pack build build/bench build/gridsnip-gpu.tar.xz

lint: $(linters)
$(linters) format: lint-tools

lint-tools:
	$(install) lint

lint-format:
	@clang-format --dry-run --Werror $(cxx_files)
	buf format --diff --exit-code
	ruff format --check

lint-proto:
	buf lint

lint-python: build-python
	ruff check
	.env/python/bin/python -m mypy \
	  $(call files,'*.py' ':!tests') tests/python/typed_usage.py

# GCC searches its own prefix, so CMake leaves that out of the commands.
lint-tidy:
	$(install) test
	$(configure) test
	cmake --build --preset test --target gridsnip_proto echo_proto
	run-clang-tidy -p build -quiet -hide-progress -source-filter '(?!.*\.(cu|pb\.cc)$$)' \
	  -extra-arg=-idirafter$(CURDIR)/.env/build/include

format:
	@clang-format -i $(cxx_files)
	buf format --write
	ruff check --fix-only
	ruff format

clean:
	rm -rf build
