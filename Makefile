PYTHON ?= python3
BIN := .venv/bin
SCREEN := xvfb-run -a -s "-screen 0 1600x1000x24"
# Old pip takes build constraints from the first variable, and new pip from the second.
PIP := PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt $(BIN)/python -m pip

ifeq ($(shell uname),Linux)
HEADLESS := $(if $(DISPLAY),,yes)
else
SCREEN :=
endif

.PHONY: run test lint bench install system

## Open the studio or, with no display, write the demonstration's pictures to demo/.
run: install
	$(if $(HEADLESS),$(SCREEN) $(BIN)/deform-studio demo,$(BIN)/deform-studio)

test: lint
	$(SCREEN) $(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

## Each figure beside its peer. Some read the public sample data in ../shared.
bench: install
	$(PIP) install --quiet --editable ".[fem,dev,bench]"
	for name in $(BENCHMARKS); do $(SCREEN) $(BIN)/python -m benchmarks.$$name || exit; done
BENCHMARKS ?= reading incontext meshing elasticity dragging encoder

install: .venv/installed

system:
	@sh scripts/install-system-packages.sh

.venv/installed: pyproject.toml setup.py constraints.txt | system
	$(PYTHON) -m venv .venv
	$(PIP) install --editable ".[fem,dev]"
	touch $@
