PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/collections
export MOLECULE_GLOB := molecule/*/molecule.yml

SAME_LAB := gpu_validate dcgm_exporter
OWN_LAB := $(filter-out default shared nvidia_device_plugin $(SAME_LAB),$(notdir $(wildcard molecule/*)))

# A machine has one lab: only the first target of each such call uses it, and the others run beside it.
SIDE_BY_SIDE := --jobs=2 --output-sync=line --no-print-directory

.PHONY: demo up down setup docs lint unit light publishable reports test scenarios test-all lab-tests machine-tests bench clean
.PHONY: lab-host lab-system default-scenario role-scenarios lab-scenarios

demo: up  ## Start the lab, provision it, and leave it up
	$(BIN)/ansible-playbook site.yml -i inventory
	@echo 'The lab is up. Look at it with:  . .venv/bin/activate; export KUBECONFIG=$$PWD/.lab/kubeconfig; kubectl get nodes'

up: lab-host .venv/installed  ## Start fresh nodes with no driver
	@$(MAKE) --jobs=2 --silent lab-system setup
	$(BIN)/python -m lab up $(LAB_OPTIONS)

down: lab-host .venv/installed  ## Stop the lab
	$(BIN)/python -m lab down

setup: $(BIN)/helm .venv/compiled  ## Install Ansible, the test tools, helm and kubectl into .venv

docs: .venv/installed  ## Rewrite the pages that are written from the code
	PYTHONPATH=collections:tests $(BIN)/python -m support.written_files

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/ansible-lint --offline

unit: setup  ## The tests that need neither root nor a cluster
	$(BIN)/pytest tests/unit

light: setup  ## The tests against a real control plane on loopback; needs no root
	$(BIN)/pytest tests/light --durations=10

publishable: setup  ## Check the tarball with ansible-test, antsibull-docs and galaxy-importer; uploads nothing
	$(BIN)/pytest tests/publish

reports: lab-host setup  ## Check the reports in Chromium and promtool
	$(BIN)/pytest tests/reports

test: lab-host setup  ## Lint, unit tests and the default Molecule scenario
	$(MAKE) $(SIDE_BY_SIDE) default-scenario lint unit

scenarios: lab-host setup  ## The long scenarios
	$(BIN)/python -m lab build
	$(BIN)/python -m lab dnf
	$(MAKE) $(SIDE_BY_SIDE) --jobs=3 lab-scenarios light publishable reports

test-all:
	$(MAKE) test
	$(MAKE) scenarios

lab-tests: lab-host setup  ## Every lab test, which takes too long for CI
	$(BIN)/pytest tests/lab

machine-tests: lab-host setup  ## The tests in an emulated machine with real firmware and a real kernel
	$(BIN)/pytest tests/machine --exitfirst --durations=0

bench: lab-host setup  ## Measure speed and memory, each beside its baseline
	$(BIN)/python -m benchmarks

clean: down  ## Also remove the tools and the lab's cache
	rm -rf .venv /var/cache/gpufleet-lab

default-scenario: setup
	$(BIN)/python -m lab build
	$(BIN)/molecule test

role-scenarios: setup
	for scenario in $(OWN_LAB); do $(BIN)/molecule test -s $$scenario || exit; done
	LAB_KEEP=1 $(BIN)/molecule test -s nvidia_device_plugin
	for scenario in $(SAME_LAB); do LAB_REUSE=1 LAB_KEEP=1 $(BIN)/molecule test -s $$scenario || exit; done

# One after the other, as a machine has one lab. It mostly waits, so two other jobs fit beside it.
lab-scenarios: role-scenarios
	$(BIN)/pytest tests/lab -m core --durations=10

lab-system: .venv/installed
	$(BIN)/python -m lab build --system-only

lab-host:
	@command -v $(PYTHON) > /dev/null || { echo 'The lab needs Python 3.11 or later: apt-get install python3'; exit 1; }
	@$(PYTHON) lab/host.py

.venv/installed: requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import ensurepip' 2> /dev/null || { apt-get update && apt-get install -y python3-venv; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements-dev.txt
	@touch $@

# Ansible loads collections from their source, so compiling them, which is most of the work, gains nothing.
.venv/compiled: .venv/installed
	nice $(BIN)/python -m compileall -q -j 0 -x 'ansible_collections|ansible_test' .venv/lib
	@touch $@

$(BIN)/helm: | .venv/installed
	$(BIN)/python -m lab.tools
