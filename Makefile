PYTHON ?= python3
BIN := .venv/bin

SLOW := server or browser or real_agents or slow

.PHONY: run team test test-slow test-all test-further-agents lint bench

run: .venv/.run
	@exec $(BIN)/sessionyard $(ARGS)

team: .venv/.team
	@exec $(BIN)/sessionyard team trial $(ARGS)

test: .venv/.test
	$(BIN)/pytest -n 2 -m 'not ($(SLOW))' $(ARGS)

test-slow: .venv/.test
	$(BIN)/pytest -n 2 -m '$(SLOW)' $(ARGS)

test-all: test test-slow

test-further-agents: .venv/.test
	tests/support/install_agents.sh .agents
	tests/support/install_further_agents.sh .agents
	$(BIN)/pytest -n 2 --further-agents tests/agents_app/real_agents $(ARGS)

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --lint
	! grep -rnE '^.{131}' templates --exclude=opening.html
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.test
	$(BIN)/python -m benchmarks.compare $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Sessionyard needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.team .venv/.test .venv/.lint: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/.run
