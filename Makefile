PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CPP := rsajax/cpp/src
INSTALLED := pyproject.toml $(CPP)/CMakeLists.txt $(wildcard $(CPP)/*.cpp $(CPP)/*.h)

.PHONY: demo docs test test-torch lint sanitize parity benchmark

demo: $(VENV)/.run
	$(BIN)/rsajax demo --out demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile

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
		-k "not (xla or same_scores or ctrl_c)" tests/backends/test_native_kernels.py tests/backends/test_seam.py \
		tests/engine/test_summaries.py

test-torch: $(VENV)/.dev
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pytest -m torch

parity: $(VENV)/.dev
	$(BIN)/pip install --quiet torch==2.13.0 dcor
	$(BIN)/pytest -m parity -s

# These two variables, where set, hold NumPy to slow BLAS kernels and would flatter rsajax.
benchmark: $(VENV)/.dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/speed.py --out benchmark-results
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/answers.py --out benchmark-results
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/many.py
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/evaluation.py
	$(BIN)/python benchmarks/memory.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: $(INSTALLED) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(INSTALLED) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.run
