PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= .venv-bench
CAPYMOA := capymoa==0.15.1
FASTERRISK := fasterrisk==0.1.10

.PHONY: demo test test-oldest lint bench

demo: $(VENV)/.product
	$(BIN)/evorules demo

test: $(VENV)/.tools
	$(BIN)/pytest -n 2

# The tests, with the oldest version of each dependency that pyproject.toml allows.
test-oldest:
	$(PYTHON) -m venv --clear $(VENV)-oldest
	$(VENV)-oldest/bin/pip install --quiet uv
	$(VENV)-oldest/bin/uv pip install --quiet --python $(VENV)-oldest --resolution lowest-direct --editable '.[test]'
	$(VENV)-oldest/bin/pytest -n 2

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="genes tables"` runs some of the benchmarks. MOA needs a JDK, 17 or later.
bench: $(PEERS)/.peers $(PEERS)/moa.jar $(PEERS)/fasterrisk
	$(PEERS)/bin/python -m benchmarks $(ONLY)

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	touch $@

$(PEERS)/.peers: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --editable . --requirement benchmarks/requirements.txt
	touch $@

# Only the jar is wanted: CapyMOA's own dependencies clash with river's.
$(PEERS)/moa.jar: | $(PEERS)/.peers
	$(PEERS)/bin/pip install --quiet --no-deps --target $(PEERS)/capymoa $(CAPYMOA)
	mv $(PEERS)/capymoa/capymoa/jar/moa.jar $@

# FasterRisk needs NumPy 1, so it has a folder of packages to itself.
$(PEERS)/fasterrisk: | $(PEERS)/.peers
	$(PEERS)/bin/pip install --quiet --no-warn-conflicts --target $@ $(FASTERRISK)
