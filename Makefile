PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# The tests start hundreds of processes, and each would compile our source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup peers chrono demo docs test validate lint lock

setup: $(READY)

$(READY): requirements.lock pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q rt_sim sensors actuators fsw_bridge tools
	touch $@

peers: $(READY)
	$(BIN)/python -m pip install --quiet --requirement requirements-peers.lock

# The peer of the benchmark `grains`, from conda-forge. PyPI's pychrono is another package.
chrono:
	micromamba create --yes --prefix ./.chrono --channel conda-forge pychrono

DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)
demo: $(READY)
	$(BIN)/neohil run prox_ops --out $(DEMO)
	$(BIN)/neohil run prox_ops --bench realtime --duration 10s --out $(DEMO)-realtime --no-report
	@echo "The whole flight's report is $(abspath $(DEMO))/report.html"

docs: $(READY)
	$(BIN)/python -m tools.reference.pages docs

test: $(READY)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

validate: $(READY)
	$(BIN)/python -m pytest -m validate --timeout 7200 --numprocesses 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. The peers are resolved first, so that adding them changes no other version.
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(LOCK) --extra test --extra peers --output-file requirements-peers.lock
	$(LOCK) --extra test --constraint requirements-peers.lock --output-file requirements.lock
