PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: reference site setup demo test test-slow test-bare check-wheel check-plugin check-skips install-workflow-tools lint bench bench-full

setup: $(READY)

$(READY): pyproject.toml constraints.txt examples/abreast-openvino/pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt torch
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[iree,onnx,models,test,lint,bench]'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable examples/abreast-openvino
	touch $@

demo: $(READY)
	$(BIN)/python examples/demo.py

# tests/conftest.py makes the groups.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup

test: $(READY)
	$(PYTEST) -m 'not slow and not download'

test-slow: $(READY)
	$(PYTEST) -m 'slow or download'

# `make test` as on a machine with none of the optional tools.
test-bare: $(READY)
	$(BIN)/python -m tests.without_tools $(MAKE) test

check-wheel:
	.ci/$@

check-plugin install-workflow-tools: $(READY)
	.ci/$@

check-skips: $(READY)
	$(BIN)/python -m tests.without_tools

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(READY)
	$(BIN)/python -m scripts.reference

site: $(READY)
	$(BIN)/mkdocs build

# Run these while the machine does nothing else.
bench: $(READY)
	$(BIN)/python -m benchmarks --quick

bench-full: $(READY)
	$(BIN)/python -m benchmarks
