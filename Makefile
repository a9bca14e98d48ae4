DEV_PYTHON := python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo graphs pins test lint wheel

demo: .venv/installed
	$(BIN)/lowlight enhance examples/simulated-dark.jpg --compare --overwrite
	@echo "Open examples/enhanced/simulated-dark.compare.jpg"

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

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

$(BIN)/pip:
	python3 -m venv .venv

# Ray, which the tests need, has no build for a later Python yet.
$(BIN)/$(DEV_PYTHON):
	$(DEV_PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[all]'
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/$(DEV_PYTHON)
	$(BIN)/pip install uv
	$(BIN)/uv pip install --python $(BIN)/python --editable '.[dev]'
	touch $@ .venv/installed
