# Every target sets up the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark docs pictures test-oldest test-wheel

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	$(BIN)/python -m pytest

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

pictures: $(VENV)/.test
	$(BIN)/python -m tests.manual

# All of them, or some: make benchmark ONLY="speed search"
benchmark: $(VENV)/.benchmark .venv-adelie/bin/python .venv-lifelines/bin/python
	ADELIE_PYTHON=.venv-adelie/bin/python LIFELINES_PYTHON=.venv-lifelines/bin/python \
		$(BIN)/python -m benchmarks $(ONLY)

# The tests on the lower bounds in pyproject.toml, which need Python 3.11 or 3.12.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --editable ".[test]" \
		$$(sed -n '/^dependencies/,/^]/s/^    "\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml)
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-oldest/numba .venv-oldest/bin/python -m pytest

# A model of each kind, outside the checkout and with no extras. pip builds the wheel from SOURCE,
# which may also be a URL such as git+file://$(CURDIR).
SOURCE ?= .
test-wheel:
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && $(PYTHON) -m venv "$$folder/env" && \
	"$$folder/env/bin/python" -m pip install --quiet $(SOURCE) && cp .ci/installed.py "$$folder" && \
	cd "$$folder" && env/bin/python installed.py

# This peer needs NumPy 1.
.venv-adelie/bin/python:
	$(PYTHON) -m venv .venv-adelie
	$@ -m pip install --quiet adelie

# This one needs pandas 2.
.venv-lifelines/bin/python:
	$(PYTHON) -m venv .venv-lifelines
	$@ -m pip install --quiet lifelines

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.benchmark $(VENV)/.docs: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
