# A path is text: make expands nothing in it, and it reaches the shell only through the environment.
override INPUT := $(value INPUT)
override TOPIC := $(value TOPIC)
export INPUT TOPIC
MAKEOVERRIDES =

# ruff finds files by their suffix, so the Python scripts are named.
CODE = . $(shell grep -ls "^.!.*python" scripts/* recipe/*)

.PHONY: demo test verify lint setup environment

demo: setup
	scripts/ros-env scripts/isolated scripts/demo $${TOPIC:+"--topic=$$TOPIC"} $${INPUT:+--} $${INPUT:+"$$INPUT"}

test: setup
	scripts/ros-env scripts/isolated python -m pytest

# The installs download packages, so they isolate only the nodes that they start.
verify: setup
	scripts/ros-env scripts/isolated python -m pytest -m slow --ignore test/install
	scripts/ros-env python -m pytest -m slow test/install

lint: environment
	scripts/ros-env ruff check $(CODE)
	scripts/ros-env ruff format --check $(CODE)
	scripts/ros-env lint-imports --no-cache
	scripts/ros-env mypy

setup: environment
	scripts/ros-env scripts/warm-up

environment:
	scripts/make-venv
