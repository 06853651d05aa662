# DGL needs Python 3.11, so that is preferred. Later versions work without it.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
BIN := .venv/bin

.PHONY: demo test lint schemas detectron2 s3-server rtsp-server

demo: .venv/.installed
	$(BIN)/graphmod scenes -o demo/scenes
	$(BIN)/graphmod run demo/scenes -o demo/work

# With conda at hand, the tests also get detectron2 and S3 and RTSP servers. Without, those tests are skipped.
test: lint $(if $(CONDA),detectron2 s3-server rtsp-server)
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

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

# detectron2 is not on PyPI. conda-forge has it for Python 3.12; use `make detectron2 BUILD=cuda` for a GPU.
BUILD ?= cpu

detectron2: .venv-detectron2/.installed

.venv-detectron2/.installed: pyproject.toml
	@test -n "$(CONDA)" || { echo "make detectron2 needs micromamba, mamba or conda on PATH" >&2; exit 1; }
	test -x .venv-detectron2/bin/python || $(CONDA) create --yes --quiet --prefix "$(CURDIR)/.venv-detectron2" \
		--override-channels --channel conda-forge python=3.12 'detectron2=0.6=$(BUILD)*' 'setuptools<82' pip
	.venv-detectron2/bin/python -m pip install --quiet --editable . pytest
	.venv-detectron2/bin/python -m pip install --quiet --no-deps resnest==0.0.6b20230402
	touch $@

s3-server: .venv-s3/bin/weed

.venv-s3/bin/weed:
	$(CONDA) create --yes --quiet --prefix "$(CURDIR)/.venv-s3" --override-channels --channel conda-forge seaweedfs

rtsp-server: .venv-rtsp/bin/mediamtx

.venv-rtsp/bin/mediamtx:
	$(CONDA) create --yes --quiet --prefix "$(CURDIR)/.venv-rtsp" --override-channels --channel conda-forge mediamtx
