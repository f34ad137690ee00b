PYTHON ?= python3
BIN := .venv/bin
JOBS ?= 2

# The tests start hundreds of processes, and each would compile what it imports again.
unexport PYTHONDONTWRITEBYTECODE

# $(call install,ENVIRONMENT) installs the checkout, with uv if it is there. Python compiles only
# what gets imported, which is a small part.
ifeq ($(shell command -v uv),)
install = $(1)/bin/pip install --quiet --disable-pip-version-check --no-compile --editable
install_into = $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --target
else
install = uv pip install --quiet --python $(1)/bin/python --editable
install_into = uv pip install --quiet --python $(BIN)/python --target
endif

.PHONY: agents chaos test test-agents test-pure test-checker test-topologies test-api test-browser test-bucket test-corpus test-frameworks test-install test-chart test-matrix test-matrix-newest test-matrix-oldest test-model test-processes test-slow test-traces record-interface record-store demo docs lint format bench paper

# A test's folder decides its target.
test: .venv/.dev
	$(BIN)/pytest -n $(JOBS)

test-pure: .venv/.dev
	$(BIN)/pytest -n $(JOBS) tests/pure

test-slow test-corpus test-frameworks test-install: test-%: .venv/.dev
	$(BIN)/pytest -n $(JOBS) tests/end_to_end/$*

test-api test-browser test-checker test-topologies: test-%: .venv/.dev
	$(BIN)/pytest tests/end_to_end/$*

test-bucket test-chart test-processes test-traces: test-%: .venv/.dev | .tools
	$(BIN)/pytest tests/deployment/$*

test-model: .venv/.dev | .model
	$(BIN)/pytest tests/end_to_end/model

test-agents: agents
	$(BIN)/python -m tests.support.agents.sealing pytest $(or $(ONLY),tests/end_to_end/agents)

# Node.js, Claude Code, Codex and OpenClaw, in .agents. What is there already is kept.
agents: .venv/.dev
	$(BIN)/python -m tests.support.agents.install

chaos: .venv/.dev | .tools
	$(BIN)/python -m tests.chaos $(if $(SEEDS),--seeds $(SEEDS)) $(if $(TOPOLOGY),--topology $(TOPOLOGY)) \
		$(if $(DURABILITY),--durability $(DURABILITY)) $(if $(FAULTS),--faults $(FAULTS))

# The tests that depend on the server or on the interpreter.
MATRIX_TESTS := tests/compatibility/test_stored_data.py \
	tests/end_to_end/slow/cli/test_cli_backup.py \
	tests/end_to_end/slow/store/test_private_server.py \
	tests/end_to_end/slow/workers/test_worker_lifecycle.py \
	tests/end_to_end/slow/workers/test_workers.py \
	tests/with_redis/client/test_async_client.py \
	tests/with_redis/client/test_async_memory.py \
	tests/with_redis/client/test_bad_input.py \
	tests/with_redis/client/test_cancellation.py \
	tests/with_redis/client/test_concurrency.py \
	tests/with_redis/engine/test_erasure.py \
	tests/with_redis/engine/test_history.py \
	tests/with_redis/engine/test_retention.py \
	tests/with_redis/memory/test_memory_writes.py \
	tests/with_redis/memory/test_staging.py \
	tests/with_redis/server/test_api.py \
	tests/with_redis/store/test_connections.py \
	tests/with_redis/store/test_event_log.py \
	tests/with_redis/store/test_full_store.py \
	tests/with_redis/store/test_snapshots.py \
	tests/with_redis/tools/test_model_writes.py \
	tests/with_redis/tools/test_recall.py \
	tests/with_redis/turn/test_reuse.py \
	tests/with_redis/workers/test_summaries.py

test-matrix: test-matrix-newest test-matrix-oldest

test-matrix-newest: SERVER := redis-server
test-matrix-oldest: SERVER := valkey-server
test-matrix-newest test-matrix-oldest: test-matrix-%: .matrix/%
	PATH="$(CURDIR)/$</bin:$$PATH" CLAWVM_TEST_SERVER=$(SERVER) pytest -n $(JOBS) $(MATRIX_TESTS)

record-interface: .venv/.dev
	$(BIN)/python -m tests.compatibility.record_interface $(if $(filter 1,$(OVERWRITE)),--overwrite)

record-store: .venv/.dev
	$(BIN)/python -m tests.compatibility.record_store $(if $(filter 1,$(OVERWRITE)),--overwrite)

demo: .venv/.base
	$(BIN)/python examples/demo.py

# docs/reference.md and docs/cli.md, from the docstrings and the commands' help.
docs: .venv/.dev
	$(BIN)/python -m scripts.references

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
	$(BIN)/python -m benchmarks $(if $(FOLDER),"$(FOLDER)") $(if $(CHART),--chart "$(CHART)") \
		$(if $(DIALOGUES),--dialogues "$(DIALOGUES)")

paper: .venv/.bench
	$(BIN)/python -m benchmarks.paper --plots docs

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ClawVM needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(call install,.venv) .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/pip
	$(call install,.venv) '.[$*]'
	@touch .venv/.base $@

# Helm, a Kubernetes control plane and other servers, for the deployment tests.
.tools:
	@command -v micromamba >/dev/null || { echo "The deployment tests need micromamba on PATH, to install Helm, Kubernetes and Jaeger from conda-forge." >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools" --override-channels --channel conda-forge \
		kubernetes-helm kubernetes-server kubernetes-client etcd jaeger seaweedfs prometheus actionlint || { rm -rf .tools; exit 1; }

# conda-forge's Prometheus has no promtool. Debian's is unpacked, as installing it starts a service.
test-chart: | .tools/bin/promtool
.tools/bin/promtool: | .tools
	if found=$$(command -v promtool); then ln -s "$$found" $@; else \
		cd .tools && { apt-get download -qq prometheus || { apt-get update -qq && apt-get download -qq prometheus; }; } \
		&& dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=2 ./usr/bin/promtool \
		&& rm prometheus_*.deb; fi

# llama.cpp's server and a small chat model. The converter's libraries are needed only here.
.model: | $(BIN)/pip
	@command -v micromamba >/dev/null || { echo "The test with a real model needs micromamba on PATH, to install llama.cpp from conda-forge." >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/.model" --override-channels --channel conda-forge 'llama.cpp=*=cpu*' \
		&& $(install_into) .model/converter gguf huggingface-hub safetensors \
		&& PYTHONPATH=.model/converter $(BIN)/python -m tests.support.real_model.convert .model/smollm2.gguf \
		|| { rm -rf .model; exit 1; }

# The ends of what is supported, from conda-forge. `make test` covers the machine's own Redis.
.matrix/newest: PACKAGES := python=3.14 redis-server=8
.matrix/oldest: PACKAGES := python=3.11 valkey-server
.matrix/newest .matrix/oldest: pyproject.toml
	@command -v micromamba >/dev/null || { echo "The test matrix needs micromamba on PATH, to install Python, Redis and Valkey from conda-forge." >&2; exit 1; }
	rm -rf $@
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge pip $(PACKAGES) \
		&& $(call install,$@) '.[dev]' || { rm -rf $@; exit 1; }
	@touch $@
