PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs benchmark
.PRECIOUS: %/pyvenv.cfg

demo: .venv/.installed
	$(BIN)/ogive demo --report demo.html

test: lint docs
	$(BIN)/pytest -n 2

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-test
	$(BIN)/mkdocs build --strict --quiet

# The peers pin older dependencies, or need PyTorch, so they get environments of their own.
benchmark: .venv-bench/.installed .venv-torch/.installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv-bench/bin/python -m benchmarks $(JOBS)

%/pyvenv.cfg:
	$(PYTHON) -m venv $*

.venv/.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.installed-test: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e ".[test]"
	touch $@

.venv-bench/.installed: pyproject.toml | .venv-bench/pyvenv.cfg
	.venv-bench/bin/python -m pip install --quiet -e ".[benchmark]"
	touch $@

.venv-torch/.installed: | .venv-torch/pyvenv.cfg
	.venv-torch/bin/python -m pip install --quiet torch==2.13.0
	.venv-torch/bin/python -m pip install --quiet drn lightgbmlss pyarrow
	touch $@
