PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
VENV ?= .venv
BIN := $(VENV)/bin
CPP := rsajax/cpp/src
TORCH := torch==2.14.1 torchvision==0.29.1
INSTALLED := pyproject.toml $(CPP)/CMakeLists.txt $(wildcard $(CPP)/*.cpp $(CPP)/*.h)

.PHONY: demo docs test test-full test-torch test-h100 h100 newest-jax lint sanitize parity benchmark

demo: $(VENV)/.run
	$(BIN)/rsajax demo --out demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile

test-full: $(VENV)/.dev
	$(BIN)/pytest -n 2 -m full

# It fails on a link that leads nowhere.
docs: $(VENV)/.dev
	$(BIN)/zensical build --clean --strict

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Python itself is not instrumented, so the sanitizer's runtime must be loaded first, and its leaks are ignored.
sanitize: $(VENV)/.dev
	$(BIN)/cmake -S $(CPP) -B build/sanitized --log-level WARNING -DRSAJAX_STRICT=ON -DCMAKE_CXX_COMPILER=clang++ \
		-DCMAKE_CXX_FLAGS='-g1 -fsanitize=address,undefined -fno-sanitize-recover=all -shared-libasan' \
		-DPython_EXECUTABLE=$(abspath $(BIN))/python
	$(BIN)/cmake --build build/sanitized --parallel 2 -- --quiet
	LD_PRELOAD="$$(clang++ -print-file-name=libclang_rt.asan-$$(uname -m).so)" ASAN_OPTIONS=detect_leaks=0 \
		RSAJAX_TEST_BUILD=build/sanitized/lib $(BIN)/pytest -n 2 --capture=sys \
		-m "" -k "not (xla or same_scores or ctrl_c)" tests/backends/test_native_kernels.py tests/backends/test_seam.py \
		tests/engine/test_summaries.py

# One file of the C++ includes a header of jaxlib's. The newest jaxlib needs a newer Python, but its header does not.
newest-jax: $(VENV)/.dev
	rm -rf build/newest-jax
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --python-version 3.14 --dest build/newest-jax \
		"$$(grep -o -m 1 'jaxlib>=[^"]*' pyproject.toml)"
	$(BIN)/python -m zipfile --extract build/newest-jax/*.whl build/newest-jax
	$(CXX) -std=c++17 -O2 -Wall -Wextra -Wshadow -Werror -isystem build/newest-jax/jaxlib/include \
		-c $(CPP)/ffi.cpp -o build/newest-jax/ffi.o

# The install that docs/guide-jax.md describes, beside the newest JAX. It builds no C++, to save time.
# The programs run from the checkout, so they load the library that the usual install built there.
.PHONY: test-engine
test-engine: $(VENV)/.dev
	$(NEWEST_PYTHON) -m venv --clear build/engine
	build/engine/bin/pip install --quiet --no-compile --requirement requirements-engine.txt
	CXX=false build/engine/bin/pip install --quiet --no-deps .
	cd build && RSAJAX_BACKEND=xla engine/bin/python -c 'import rsajax; rsajax.cka([[0], [1], [2]], [[0], [2], [1]])'
	build/engine/bin/python -m tests.training.engine_only

# timm needs torchvision, which imports only beside the build of PyTorch that it was made for.
test-torch: $(VENV)/.dev
	$(BIN)/pip install --quiet --no-compile $(TORCH) timm sentence-transformers
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m torch

# XLA's compiler for NVIDIA GPUs, which needs none. It lies apart, so that nothing else finds JAX's plugin.
build/cuda/.installed: $(VENV)/.dev
	rm -rf $(@D)
	version=$$($(BIN)/python -c 'import jaxlib; print(jaxlib.__version__)') && \
		$(BIN)/pip install --quiet --no-deps --no-compile --target $(@D) \
		jax-cuda13-plugin==$$version jax-cuda13-pjrt==$$version 'nvidia-cuda-nvcc==13.*' 'nvidia-nvvm==13.*'
	touch $@

test-h100: build/cuda/.installed
	PYTHONPATH=build/cuda JAX_PLATFORMS=cpu $(BIN)/pytest -n 2 -m h100 tests/backends/test_h100.py

h100: build/cuda/.installed
	PYTHONPATH=build/cuda $(BIN)/python benchmarks/h100.py

parity: $(VENV)/.dev
	$(BIN)/pip install --quiet $(TORCH) dcor
	$(BIN)/pytest -m parity -s

# These two variables, where set, hold NumPy to slow BLAS kernels and would flatter rsajax.
benchmark: $(VENV)/.dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/speed.py --out benchmark-results
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/answers.py --out benchmark-results
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/strata.py
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/planning.py
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/many.py
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/evaluation.py
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/cliffs.py
	$(BIN)/python benchmarks/memory.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: $(INSTALLED) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(INSTALLED) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.run
