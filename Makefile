PYTHON ?= python3
INSTALL = .venv/bin/python -m pip install --quiet --constraint requirements/locked.txt
INPUTS = pyproject.toml requirements/locked.txt

.PHONY: demo test lint lock kafka

demo: .venv/installed
	.venv/bin/leafwatch demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadfile $(PYTEST_ARGS)

lint: .venv/installed-dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

lock: | .venv/bin/pip
	.venv/bin/python -m pip install --quiet uv
	.venv/bin/uv pip compile --quiet pyproject.toml --universal --python-version 3.11 \
		--all-extras --group dev --no-header --no-annotate --output-file requirements/locked.txt

kafka:
	$(PYTHON) -m tests.kafka

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(INPUTS) | .venv/bin/pip
	$(INSTALL) --editable .
	touch $@

# pip reads dependency groups from 25.1 on.
.venv/installed-dev: $(INPUTS) | .venv/bin/pip
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) --editable '.[avro,protobuf]' --group dev
	touch $@ .venv/installed
