PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The frameworks under test must not phone home.
export OPENAI_AGENTS_DISABLE_TRACING := 1
export PYDANTIC_AI_NO_VERSION_CHECK := 1
export LANGSMITH_TRACING := false
export FASTMCP_CHECK_FOR_UPDATES := off
export FASTMCP_TELEMETRY_MODE := off
export AGNO_TELEMETRY := false
export LITELLM_LOCAL_MODEL_COST_MAP := True
export PYRIGHT_PYTHON_IGNORE_WARNINGS := 1

# The core's tests: all that is between a model's call and its result, and the loop around it.
CORE := $(addprefix tests/,agent concurrency define parse registry run schema stringify testing tool values)
CORE += --ignore=tests/define/binding/test_foreign_functions.py -k "not dask"
# Half of their time. `make quick SKIP_SLOW=` runs these too.
SKIP_SLOW := --ignore=tests/stringify/test_large_values.py --ignore=tests/parse/test_properties.py

.PHONY: demo quick test lint format bench stress conformance litellm

demo: $(VENV)/.runtime
	@$(BIN)/python examples/demo.py

quick: $(VENV)/.core
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(CORE) $(SKIP_SLOW)

test: $(VENV)/.dev
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -q -n auto --dist worksteal
	$(BIN)/coverage combine -q
	$(BIN)/coverage report

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pyright --pythonpath $(BIN)/python tests/typing
	$(BIN)/lint-imports --no-logo

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv-bench/.peers
	@.venv-bench/bin/python -m compileall -q fntools
	@.venv-bench/bin/python benchmarks/compare.py $(TABLES)

stress: $(VENV)/.dev
	@$(BIN)/python benchmarks/stress.py
	@$(BIN)/python benchmarks/costly.py

conformance: $(VENV)/.dev
	@$(BIN)/python -m tests.mcp.conformance

# litellm needs an older tokenizers than the dev extra has.
litellm: .venv-litellm/.installed
	.venv-litellm/bin/python -m pytest -q tests/litellm_recipe.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[test-core]'
	@touch $@ $(VENV)/.runtime

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.core $(VENV)/.runtime

.venv-litellm/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-litellm
	.venv-litellm/bin/python -m pip install -q -e '.[test-core]' litellm
	@touch $@

.venv-bench/.peers: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install -q -e . -r benchmarks/requirements.txt
	@touch $@
