PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: setup demo test lint bench bench-full

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt torch
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[iree,onnx,models,test,lint,bench]'
	touch $@

demo: $(READY)
	$(BIN)/python examples/demo.py

# `make test MARKS='slow or download'` runs the rest.
MARKS ?= not slow and not download
test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "$(MARKS)"

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run these while the machine does nothing else.
bench: $(READY)
	$(BIN)/python -m benchmarks --quick

bench-full: $(READY)
	$(BIN)/python -m benchmarks
