PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/demo
	$(BIN)/adaptive demo --force

# The live tests run in real time, so they get the machine to themselves.
test: .venv/test
	$(BIN)/pytest -n auto --ignore tests/cli/test_live.py
	$(BIN)/pytest tests/cli/test_live.py

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict adaptive apps

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/lint: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
