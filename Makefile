PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

DATA ?= ../shared/data

.PHONY: demo test lint bench reference

demo: $(VENV)/.installed
	$(BIN)/sourcewise demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not real_model"
	$(BIN)/pytest -m real_model

bench: $(VENV)/.installed
	$(INSTALL) ".[bench]"
	$(BIN)/python benchmarks/peers.py $(DATA)

reference: $(VENV)/.installed
	$(BIN)/python -m sourcewise.cli.reference > docs/commands.md

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/.installed
