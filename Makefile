PYTHON ?= python3
FACE_STEPS ?= 3000
BIN := .venv/bin
READY := .venv/.installed
SIDE_BY_SIDE := --numprocesses 2 --dist loadgroup --no-loadscope-reorder
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: install demo tools test test-long test-slow gpu-quick gpu lint lock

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

# Runs a module, and adds what it prints to runs/gpu/results.md as it comes. A failure is noted and does not stop the rest.
record = { printf '\n%s\n\n' '`$(1)`'; $(BIN)/python -u -m $(1) || echo FAILED; } | tee -a runs/gpu/results.md

# The headline figures, which are meant to take five minutes.
gpu-quick: $(READY)
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch can use no GPU here.')"
	mkdir -p runs/gpu && : > runs/gpu/results.md
	$(call record,benchmarks.gpu_encoding runs/gpu/photos)
	$(call record,benchmarks.gpu_agreement runs/gpu/photos dinov2-small --count 256)
	$(call record,pytest tests/gpu/test_encoders.py)
	$(call record,benchmarks.gpu filmstrip)

# Every GPU test and benchmark. With FACES=DIR, a folder of aligned CelebA pictures, also those on faces,
# and with their list_attr_celeba.txt as ATTRIBUTES, the filmstrips.
gpu: gpu-quick
	$(call record,pytest tests/gpu --ignore tests/gpu/test_encoders.py)
	$(call record,benchmarks.gpu memory)
	$(call record,benchmarks.gpu train)
	$(call record,benchmarks.gpu_scaling)
	$(call record,benchmarks.networks)
	$(call record,naim_ray.cli demo --out runs/gpu/demo)
	$(call record,benchmarks.gpu_agreement runs/gpu/demo/data/images runs/gpu/demo/model/autoencoder)
ifdef ATTRIBUTES
	$(call record,benchmarks.strips faces "$(FACES)" runs/gpu/strips --attributes "$(ATTRIBUTES)" --steps $(FACE_STEPS))
endif
ifdef FACES
	$(call record,benchmarks.faces "$(FACES)" runs/gpu/faces --preset gpu-64 --steps $(FACE_STEPS) --runs tuned baseline)
	$(call record,benchmarks.gpu_agreement "$(FACES)" runs/gpu/faces/tuned dinov2-small --count 256)
endif
	! grep -qx FAILED runs/gpu/results.md

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
