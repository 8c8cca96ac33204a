# Every target sets up the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark test-oldest

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	$(BIN)/python -m pytest

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All of them, or some: make benchmark ONLY="speed search"
benchmark: $(VENV)/.benchmark .venv-adelie/bin/python
	ADELIE_PYTHON=.venv-adelie/bin/python $(BIN)/python -m benchmarks $(ONLY)

# The tests on the lower bounds in pyproject.toml, which need Python 3.11 or 3.12.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --editable ".[test]" \
		$$(sed -n '/^dependencies/,/^]/s/^    "\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml)
	.venv-oldest/bin/python -m pytest

# This peer needs NumPy 1.
.venv-adelie/bin/python:
	$(PYTHON) -m venv .venv-adelie
	$@ -m pip install --quiet adelie

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.benchmark: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
