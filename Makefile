# Each target but `gpu` makes the virtual environment that it needs. See docs/development.md.
PYTHON ?= python3
NATIVE := pyproject.toml CMakeLists.txt $(wildcard cpp/*.h cpp/*/*)
SOURCE := $(NATIVE) $(shell find src -name '*.py')
BIN := .venv/bin

# The shell reads these from its environment, so that any file name stays a name.
export FILE

.PHONY: demo test lint docs bench gpu sanitize installs fuzz clean

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py $${FILE:+"$$FILE"}

test: .venv/installed
	$(BIN)/pytest @.ci/side-by-side.args $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(shell find cpp fuzz -name '*.h' -o -name '*.cpp')

docs: .venv-docs/installed
	.venv-docs/bin/mkdocs build

bench: .venv/installed
	$(BIN)/pip install -q -r benchmarks/requirements.txt
	$(BIN)/pip install -q --no-deps litdata
	$(BIN)/python -m benchmarks $(ARGS)

# No environment is made, since a machine with a GPU may have no network.
gpu:
	$(PYTHON) -m benchmarks.gpu_report

sanitize: .venv/installed
	.ci/sanitize

installs: .venv/installed
	.ci/installs

fuzz:
	fuzz/run $(or $(SECONDS_EACH),600)

clean:
	rm -rf .venv .venv-demo .venv-docs build dist src/feedline/_native/*.so

.venv-demo/installed: $(SOURCE)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q .
	touch $@

.venv-docs/installed: docs/requirements.txt
	$(PYTHON) -m venv .venv-docs
	.venv-docs/bin/pip install -q -r docs/requirements.txt
	touch $@

.venv/tools: tests/requirements.txt tests/requirements-light.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --upgrade pip
	$(BIN)/pip install -q -r tests/requirements.txt
	$(BIN)/pip install -q --no-deps 'torchrec==1.8.*' # it would ask for CUDA builds
	touch $@

.venv/installed: .venv/tools $(NATIVE)
	$(BIN)/pip install -q --no-build-isolation -e . \
		-Cbuild-dir=build/editable -Ccmake.define.FEEDLINE_IN_PLACE=ON
	touch $@
