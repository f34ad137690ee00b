PYTHON ?= python3
BIN := .venv/bin
JOBS ?= 2

.PHONY: chaos test test-checker test-topologies test-api test-browser test-corpus test-frameworks test-install test-chart test-matrix test-processes test-slow test-traces record-interface record-store demo lint format bench paper

# These start many processes, which takes long.
SLOW_TESTS := $(patsubst %,tests/test_%.py,cli examples many_writers setup_tracing worker_lifecycle workload_files) \
	tests/proxy/test_failures.py tests/proxy/test_passing_through.py tests/proxy/test_settings.py \
	tests/test_private_server.py tests/test_cli_backup.py tests/server/test_process.py

test: .venv/.dev
	$(BIN)/pytest -n 2 $(addprefix --ignore=,$(SLOW_TESTS))

test-slow: .venv/.dev
	$(BIN)/pytest -n 2 $(SLOW_TESTS)

test-api: .venv/.dev
	$(BIN)/pytest -m api

test-browser: .venv/.dev
	$(BIN)/pytest -m browser tests/server

test-corpus: .venv/.dev
	$(BIN)/pytest -n 2 -m corpus

test-frameworks: .venv/.dev
	$(BIN)/pytest -n 2 -m frameworks

test-install: .venv/.dev
	$(BIN)/pytest -n 2 -m install

test-topologies: .venv/.dev
	$(BIN)/pytest -m topologies tests/test_topologies.py

test-checker: .venv/.dev
	$(BIN)/pytest -m chaos tests/chaos

chaos: .venv/.dev
	$(BIN)/python -m tests.chaos $(if $(SEEDS),--seeds $(SEEDS)) $(if $(TOPOLOGY),--topology $(TOPOLOGY)) \
		$(if $(DURABILITY),--durability $(DURABILITY)) $(if $(FAULTS),--faults $(FAULTS))

test-traces: .venv/.dev | .tools
	$(BIN)/pytest -m traces tests/deploy/test_traces.py

test-chart: .venv/.dev | .tools
	$(BIN)/pytest -m chart tests/deploy

test-processes: .venv/.dev | .tools
	$(BIN)/pytest -m processes tests/deploy

# The tests that depend on the server or on the interpreter.
MATRIX_TESTS := $(patsubst %,tests/test_%.py,async_client async_memory bad_input cancellation cli_backup \
	concurrency connections erasure event_log full_store history memory_writes model_writes private_server \
	recall retention reuse snapshots staging summaries worker_lifecycle workers) \
	tests/compatibility/test_stored_data.py tests/server/test_api.py

test-matrix: .matrix/newest .matrix/oldest
	PATH="$(CURDIR)/.matrix/newest/bin:$$PATH" CLAWVM_TEST_SERVER=redis-server pytest -n $(JOBS) $(MATRIX_TESTS)
	PATH="$(CURDIR)/.matrix/oldest/bin:$$PATH" CLAWVM_TEST_SERVER=valkey-server pytest -n $(JOBS) $(MATRIX_TESTS)

record-interface: .venv/.dev
	$(BIN)/python -m tests.compatibility.record_interface

record-store: .venv/.dev
	$(BIN)/python -m tests.compatibility.record_store $(if $(filter 1,$(OVERWRITE)),--overwrite)

demo: .venv/.base
	$(BIN)/python examples/demo.py

# The benchmarks are type-checked too, so this needs what they import.
lint: .venv/.dev .venv/.bench
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(if $(FOLDER),"$(FOLDER)") $(if $(CHART),--chart "$(CHART)")

paper: .venv/.bench
	$(BIN)/python -m benchmarks.paper --plots docs

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ClawVM needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch .venv/.base $@

# Helm, a Kubernetes control plane and Jaeger, for the deployment tests.
.tools:
	@command -v micromamba >/dev/null || { echo "The deployment tests need micromamba on PATH, to install Helm, Kubernetes and Jaeger from conda-forge." >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools" --override-channels --channel conda-forge \
		kubernetes-helm kubernetes-server kubernetes-client etcd jaeger || { rm -rf .tools; exit 1; }

# The ends of what is supported, from conda-forge. `make test` covers the machine's own Redis.
.matrix/newest: PACKAGES := python=3.14 redis-server=8
.matrix/oldest: PACKAGES := python=3.11 valkey-server
.matrix/newest .matrix/oldest: pyproject.toml
	@command -v micromamba >/dev/null || { echo "The test matrix needs micromamba on PATH, to install Python, Redis and Valkey from conda-forge." >&2; exit 1; }
	rm -rf $@
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge pip $(PACKAGES) \
		&& $@/bin/pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]' || { rm -rf $@; exit 1; }
	@touch $@
