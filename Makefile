BIN := .venv/bin
recent = $(shell $(1) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $(1))
PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,$(call recent,$(name))) python3)

.PHONY: run test lint bench

run: .venv/installed
	$(BIN)/adefgm app $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-dev .venv/installed-bench
	$(BIN)/python -m benchmarks.speed

# An environment whose Python is too old, or gone, is made anew.
ifeq ($(call recent,$(BIN)/python),)
.PHONY: .venv/pyvenv.cfg
endif
.venv/pyvenv.cfg:
	$(if $(call recent,$(PYTHON)),,$(error adefgm needs Python 3.11 or later, and $(PYTHON) is older or missing. \
		Install one, or name it as in: make run PYTHON=/path/to/python3.12))
	$(PYTHON) -m venv --clear .venv || { rm -rf .venv; exit 1; }

.venv/installed: requirements.txt pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: requirements.txt pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
