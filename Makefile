# DGL needs Python 3.11, so that is preferred. Later versions work without it.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: demo test lint schemas

demo: .venv/.installed
	$(BIN)/graphmod scenes -o demo/scenes
	$(BIN)/graphmod run demo/scenes -o demo/work

test: lint
	$(BIN)/pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: .venv/.installed
	$(BIN)/python -m graphmod.store.schemas schemas

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[all]'
	touch $@
