PYTHON ?= python3
# Most tests wait on other processes, so more workers than cores pays.
# A file stays on one worker, so that its stores start once. By default those with the fewest
# tests would start last, and they are the slow ones.
WORKERS ?= 4
PARALLEL = -n $(WORKERS) --dist loadfile --no-loadscope-reorder
# Which of tests/benchmarks `make bench` runs.
NAME = table

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check floors bench clean

demo: .venv/installed
	.venv/bin/tiendas demo

test: check
	.venv-dev/bin/pytest $(PARALLEL)

check: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

# The tests again, on the oldest version of each library that pyproject.toml allows.
floors: .venv-floors/installed
	.venv-floors/bin/pytest $(PARALLEL)

bench: .venv-bench/installed
	.venv-bench/bin/python -m tests.benchmarks.$(NAME) $(OPTIONS)

clean:
	rm -rf .venv .venv-dev .venv-floors .venv-bench

.venv/installed: TARGET = .
.venv-dev/installed: TARGET = .[dev]
.venv-dev/installed: PINS = --constraint constraints.txt
.venv-dev/installed: constraints.txt
.venv-floors/installed: TARGET = .[dev]
.venv-floors/installed: PINS = $(shell sed -nE 's/.*"([a-z0-9-]+)(\[[a-z]+\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml)
.venv-bench/installed: TARGET = .[bench]

%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tiendas needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --disable-pip-version-check $(PINS) --editable '$(TARGET)'
	@touch $@
