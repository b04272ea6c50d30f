PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
PINNED := --quiet --constraint constraints.txt
PIP := $(BIN)/python -m pip install $(PINNED)
# uv takes seconds where pip takes minutes, but does not read pip's settings, such as a mirror.
install = $(BIN)/uv pip install --python $(BIN)/python $(PINNED) --editable "$(1)" || $(PIP) --editable "$(1)"

DATA ?= ../shared/data

.PHONY: demo test lint bench reference finetune adapter

demo: $(VENV)/.installed
	$(BIN)/sourcewise demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not real_model"
	$(BIN)/pytest -m real_model

# LlamaIndex's sentence splitter refuses data files that are hard links, which uv makes by default.
bench: export UV_LINK_MODE := copy
bench: $(VENV)/.installed
	$(call install,.[bench])
	.ci/with-ollama $(BIN)/python scripts/peers.py $(DATA)

# With pip, which keeps a CPU build of PyTorch that is installed or at hand. Without this, the tests that train are skipped.
finetune: $(VENV)/.installed
	$(PIP) torch
	$(call install,.[finetune])

adapter: finetune
	$(BIN)/python scripts/adapter.py $(DATA)
	$(BIN)/python scripts/calibration.py $(DATA)

reference: $(VENV)/.installed
	$(BIN)/python -m sourcewise.cli.reference > docs/commands.md

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) uv

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,.)
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,.[dev])
	touch $@ $(VENV)/.installed
