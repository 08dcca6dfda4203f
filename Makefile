# The tests need Ray, which has no build for a later Python than .python-version names. The demo runs on those too.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin

.PHONY: demo test lint soak bench servers

# make demo KAFKA=host:9092 VERTICA=vertica://user:password@host/db
demo: .venv/installed
	@$(BIN)/python examples/demo.py $${KAFKA:+--kafka "$$KAFKA"} $${VERTICA:+--vertica "$$VERTICA"}

# The linters work while the servers download.
# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE, each would compile the source anew.
test: .venv/installed-dev
	@$(MAKE) --no-print-directory --jobs 2 lint servers
	$(BIN)/python -m compileall -q bolts cluster spouts topology local_cluster.py
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: servers
	$(BIN)/pytest -m soak --timeout 3600

bench: servers
	$(BIN)/python -m benchmarks

servers: .venv/installed-dev
	@tests/get-servers $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
