PYTHON ?= python3
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check

# Mesa complains where this is unset, as it is in containers.
export XDG_RUNTIME_DIR ?= /tmp
# Many tests start Python, and each would compile our sources again.
unexport PYTHONDONTWRITEBYTECODE

PYTEST = .venv/bin/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal
# A driver's compiler may never return, which must fail the test.
PYTEST_ON = $(PYTEST) -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true --back-end
ADAPTER_TESTS = -m 'only_on or hard_inputs'
TOOLS = build/tools

.PHONY: demo test test-thorough test-models lint generate back-ends tint swiftshader opengl fxc

# Generates the package, installs it and runs the four core ops.
demo: .venv-demo/ready
	.venv-demo/bin/wgpu-opgen generate
	.venv-demo/bin/python $(PIP_INSTALL) --force-reinstall --no-deps ./generated
	sh scripts/ensure-adapter.sh .venv-demo/bin/python
	.venv-demo/bin/python examples/demo.py

# Mesa's software driver would spend longer optimizing these shaders than running them.
test: .venv/ready
	sh scripts/ensure-adapter.sh .venv/bin/python
	GALLIVM_PERF=nopt $(PYTEST) -m 'not thorough'

# The slow sweeps that `make test` leaves out.
test-thorough: .venv/ready
	sh scripts/ensure-adapter.sh .venv/bin/python
	$(PYTEST) -m thorough

# Real models against ONNX Runtime, with the large ones that `make test` leaves out.
test-models: .venv/ready
	.venv/bin/python $(PIP_INSTALL) --editable '.[bench]'
	sh scripts/apt-install.sh espeak-ng
	sh scripts/ensure-adapter.sh .venv/bin/python
	.venv/bin/python -m pytest --long -sv tests/sessions/test_real_models.py tests/sessions/test_decoders.py tests/sessions/test_speech_examples.py
	.venv/bin/python -m pytest --long -v tests/sessions/test_followed_shapes.py
	.venv/bin/python -m pytest --long -v tests/model/test_sentence_transformers.py tests/model/test_generator_families.py

# The other back ends: see docs/back-ends.md. FXC is left out, since it needs Wine.
back-ends: tint swiftshader opengl

tint: .venv/ready $(TOOLS)/dawn/ready
	$(PYTEST_ON) tint tests/back_ends

swiftshader: .venv/ready
	sh scripts/apt-install.sh libvulkan1 chromium-common
	$(PYTEST_ON) swiftshader $(ADAPTER_TESTS)

opengl: .venv/ready
	sh scripts/apt-install.sh libegl1 libgl1-mesa-dri
	$(PYTEST_ON) opengl $(ADAPTER_TESTS)

fxc: .venv/ready $(TOOLS)/fxc/ready
	xvfb-run --auto-servernum $(PYTEST_ON) fxc tests/back_ends

lint: .venv/ready
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy --strict generator/wgpu_opgen
	.venv/bin/mypy --strict generated/wgpu_ops
	.venv/bin/mypy --strict models/wgpu_models
	.venv/bin/mypy --strict benchmarks reference
	.venv/bin/mypy --strict examples
	.venv/bin/wgpu-opgen lint --strict

generate: .venv/ready
	.venv/bin/wgpu-opgen generate
	.venv/bin/wgpu-opgen reference docs

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP_INSTALL) --editable .
	touch $@

.venv/ready: pyproject.toml models/pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP_INSTALL) --editable '.[test]'
	test -f generated/pyproject.toml || .venv/bin/wgpu-opgen generate
	.venv/bin/python $(PIP_INSTALL) --editable ./generated --editable ./models
	touch $@

$(TOOLS)/dawn/ready: scripts/install-dawn.sh
	sh $< $(@D)
	touch $@

$(TOOLS)/fxc/ready: scripts/install-fxc.sh $(TOOLS)/dawn/ready .venv/ready
	sh $< $(@D) $(TOOLS)/dawn .venv/bin/python
	touch $@
