PYTHON ?= python3
FACE_STEPS ?= 3000
BIN := .venv/bin
READY := .venv/.installed
SIDE_BY_SIDE := --numprocesses 2 --dist loadgroup --no-loadscope-reorder
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: install demo tools test test-long test-slow gpu lint lock

install: $(READY)

# Bytecode is compiled once, here: without it every Ray worker takes three times as long to start.
$(READY): requirements.lock pyproject.toml
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet $$(grep '^uv==' requirements.lock); }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

demo: $(READY)
	$(BIN)/naim demo --out runs/demo

tools:
	bash scripts/tools.sh

# Two processes' pools of threads would spin against each other.
test test-long test-slow: export OMP_NUM_THREADS := 1

test: $(READY) tools
	$(BIN)/pytest -m "not long and not slow" $(SIDE_BY_SIDE)

test-long: $(READY) tools
	$(BIN)/pytest -m "long and not slow" $(SIDE_BY_SIDE)

test-slow: $(READY) tools
	$(BIN)/pytest -m slow $(SIDE_BY_SIDE)

# Every GPU test and benchmark. With FACES=DIR, a folder of aligned CelebA pictures, also those on faces,
# and with their list_attr_celeba.txt as ATTRIBUTES, the filmstrips.
gpu: $(READY)
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch can use no GPU here.')"
	$(BIN)/pytest tests/gpu
	$(BIN)/python -m benchmarks.gpu filmstrip memory
	$(BIN)/python -m benchmarks.gpu train
	$(BIN)/python -m benchmarks.gpu_scaling
	$(BIN)/python -m benchmarks.networks
	$(BIN)/naim demo --out runs/gpu/demo
	$(BIN)/python -m benchmarks.gpu_agreement runs/gpu/demo/data/images runs/gpu/demo/model/autoencoder
ifdef ATTRIBUTES
	$(BIN)/python -m benchmarks.strips faces "$(FACES)" runs/gpu/strips --attributes "$(ATTRIBUTES)" --steps $(FACE_STEPS)
endif
ifdef FACES
	$(BIN)/python -m benchmarks.faces "$(FACES)" runs/gpu/faces --preset gpu-64 --steps $(FACE_STEPS) --runs tuned baseline
	$(BIN)/python -m benchmarks.gpu_agreement "$(FACES)" runs/gpu/faces/tuned dinov2-small --count 256
endif

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
