PYTHON ?= python3
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check

# Mesa complains where this is unset, as it is in containers.
export XDG_RUNTIME_DIR ?= /tmp

.PHONY: demo test lint generate

# Generates the package, installs it and runs the four core ops.
demo: .venv-demo/ready
	.venv-demo/bin/wgpu-opgen generate
	.venv-demo/bin/python $(PIP_INSTALL) --force-reinstall --no-deps ./generated
	sh scripts/ensure-adapter.sh .venv-demo/bin/python
	.venv-demo/bin/python examples/demo.py

test: .venv/ready
	sh scripts/ensure-adapter.sh .venv/bin/python
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: .venv/ready
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy --strict generator/wgpu_opgen
	.venv/bin/mypy --strict generated/wgpu_ops
	.venv/bin/wgpu-opgen lint --strict

generate: .venv/ready
	.venv/bin/wgpu-opgen generate

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP_INSTALL) --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP_INSTALL) --editable '.[test]'
	test -f generated/pyproject.toml || .venv/bin/wgpu-opgen generate
	.venv/bin/python $(PIP_INSTALL) --editable ./generated
	touch $@
