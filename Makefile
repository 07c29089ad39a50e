# Python 3.14 if it is installed, since minionpy has no build for 3.15. The search runs outside the checkout, where
# pyenv does not insist on the version in .python-version.
PYTHON ?= $(shell for directory in . /; do for name in python3.14 python3; do \
	(cd $$directory && $$name -c 'import sys; print(sys.executable)') 2>/dev/null && exit; done; done)
WHEEL_PYTHON ?= $(PYTHON)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-unit lint wheel bench baselines

demo: .venv/.base
	$(BIN)/optbench run configs/quickstart.yaml
	$(BIN)/optbench report results/quickstart

test:
	$(MAKE) --jobs 2 lint wheel
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-unit: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not integration"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel:
	PYTHON=$(WHEEL_PYTHON) bash .ci/wheel

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

baselines: .venv/.base
	for config in configs/regression.yaml tests/regression/suites/*.yaml; do \
		$(BIN)/optbench check $$config --baseline tests/regression/baselines/$$(basename $$config .yaml).json --update || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]' --no-compile
	touch $@
