PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
export HF_HUB_DISABLE_TELEMETRY := 1
BIN := $(VENV)/bin
# The lock file is used as constraints, so that a CPU build of torch brings in no CUDA packages.
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: demo test lint benchmark figures docs lock

demo: $(VENV)/.installed
	$(BIN)/dvc repro
	@$(BIN)/benchlock score artifacts/runs/demo/smollm2 --benchmark artifacts/frozen/demo

test: lint
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.benchmarks
	$(BIN)/python benchmarks/diff_speed.py
	$(BIN)/python benchmarks/against_harness.py
	$(BIN)/python benchmarks/length_speed.py
	$(BIN)/python benchmarks/one_document.py
	$(BIN)/python benchmarks/long_prompt_memory.py

figures: $(VENV)/.installed
	$(BIN)/python benchmarks/published_figures.py

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

# Needs uv. Existing pins stay unless UPGRADE=--upgrade is given.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE) --all-extras \
		pyproject.toml tests/requirements.txt benchmarks/requirements.txt --output-file requirements.lock

$(VENV)/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable '.[transformers]'
	touch $@

$(VENV)/.dev: $(VENV)/.installed tests/requirements.txt
	$(INSTALL) --requirement tests/requirements.txt
	touch $@

$(VENV)/.benchmarks: $(VENV)/.installed benchmarks/requirements.txt
	$(INSTALL) --requirement benchmarks/requirements.txt
	touch $@
