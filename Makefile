PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint format docs surface soak test-install test-s3 test-gpu bench-service

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("Prunery needs Python 3.11 or newer: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python examples/demo.py

# Each worker keeps to one thread, or the two would fight over the cores.
test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy prunery benchmarks examples docs
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: install
	$(BIN)/python -m docs.job_reference

surface: install
	$(BIN)/python -m tests.surface.describing

# The commit of the release to upgrade from.
RELEASED ?= 3ed5857
soak: install
	$(BIN)/python -m benchmarks.soak
	$(BIN)/python -m benchmarks.soak_upgrade $(RELEASED)

test-install: install
	$(BIN)/python -m tests.installing

# Fails where there is no GPU. DATA holds fashion.npz.
DATA ?= examples/data
test-gpu: install
	$(BIN)/python -c 'import torch; torch.zeros(1, device="cuda")'
	$(BIN)/python -m pytest tests/test_on_a_gpu.py
	$(BIN)/python -m benchmarks.processes $(DATA) --device cuda --processes $$(nvidia-smi --list-gpus | wc -l)

bench-service: install
	$(BIN)/python -m benchmarks.service

# Needs SeaweedFS's `weed` on the PATH, or micromamba to fetch it.
SEAWEEDFS := $(abspath $(VENV))/seaweedfs
test-s3: export PATH := $(PATH):$(SEAWEEDFS)/bin
test-s3: install
	command -v weed || micromamba create --yes --prefix "$(SEAWEEDFS)" --channel conda-forge seaweedfs
	$(BIN)/python -m benchmarks.soak_cluster
