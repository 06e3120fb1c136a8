PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint reproduce benchmarks

demo: $(VENV)/.installed
	$(BIN)/ksatgraph verify --seed 1 --plot docs/figures/verify.png
	@echo "The figure is in docs/figures/verify.png"

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: $(VENV)/.installed
	$(BIN)/python scripts/reproduce.py

benchmarks: $(VENV)/.benchmark
	for script in scripts/benchmark_*.py; do $(BIN)/python $$script || exit; done

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	$(BIN)/python -m pip install --quiet --only-binary :all: d4solver || echo "d4solver has no wheel here; its tests are skipped"
	touch $@

$(VENV)/.lint $(VENV)/.benchmark: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$(subst .,,$(@F))]"
	touch $@
