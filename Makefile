PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo graphs pins test lint wheel oldest

demo: .venv/installed
	$(BIN)/lowlight enhance examples/simulated-dark.jpg --compare --overwrite
	@echo "Open examples/enhanced/simulated-dark.compare.jpg"

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

graphs: .venv/installed-dev
	$(BIN)/python -m lowlight_cli.runtime.export

pins: .venv/installed-dev
	RENEW_PINS=1 $(BIN)/pytest tests/release/test_shipped_model.py

wheel: .venv/installed-dev
	rm -rf dist build/lib
	$(BIN)/python -m build --wheel

# The tests, with each dependency at its lower bound.
oldest:
	$(PYTHON) -m venv --clear build/oldest
	grep -oE '[a-z-]+>=[0-9.]+' pyproject.toml | sed '/setuptools/d; s/>=/==/' > build/oldest.txt
	build/oldest/bin/pip install --constraint build/oldest.txt --editable '.[all,cluster]' \
		hypothesis onnxscript pytest scikit-image
	build/oldest/bin/pytest

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[all]'
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed
