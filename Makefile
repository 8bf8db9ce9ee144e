# The interpreter, by version, name or path. uv finds it, or else downloads it.
PYTHON ?= $(shell cat .python-version)
# On Linux, PyPI's torch brings gigabytes of CUDA. Name PyTorch's CPU index here to do without it.
TORCH_INDEX ?=

BIN := .venv/bin
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := "$(UV)" pip install --python $(BIN)/python
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
# The core of the library, without the tests that simulate many cohorts.
QUICK_TESTS := $(addprefix tests/,survival metrics cohorts preprocessing serialization models/yat prototypes plots report) \
    --ignore tests/cohorts/checks/test_false_positives.py

.PHONY: run test test-quick lint benchmark

run: .venv/.installed
	$(BIN)/yatsurv $(ARGS)

test: .venv/.installed-dev
	$(PYTEST) $(ARGS)

test-quick: .venv/.installed-dev
	$(PYTEST) $(QUICK_TESTS) $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed-dev
	$(INSTALL) --quiet --no-deps -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ARGS)

.uv/bin/uv:
	@python3 -m venv .uv && .uv/bin/pip install --quiet uv \
	    || { echo "yatsurv is installed with uv. Get it from https://docs.astral.sh/uv/ and run make again." >&2; exit 1; }

.venv/.installed: requirements.txt pyproject.toml .python-version | $(filter .uv/%,$(UV))
	@"$(UV)" venv --quiet --allow-existing --python "$(PYTHON)" .venv \
	    && $(BIN)/python --version | grep -qF "Python $$(cat .python-version)." \
	    || { echo "yatsurv needs Python $$(cat .python-version). Install it from https://www.python.org/downloads/ and run make again." >&2; exit 1; }
	$(if $(TORCH_INDEX),$(INSTALL) --no-deps --index-url $(TORCH_INDEX) $$(grep ^torch== requirements.txt))
	$(INSTALL) -r requirements.txt --editable . pip
	touch $@

.venv/.installed-dev: .venv/.installed requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt
	touch $@
