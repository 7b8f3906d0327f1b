PYTHON ?= python3
BIN := .venv/bin
UV := $(shell command -v uv || echo .uv/bin/uv)
PYTEST := $(BIN)/pytest --numprocesses 3
SYSTEM_TESTS := tests/browser tests/operations

.PHONY: install run test test-system test-postgresql test-frameworks lint

install: .venv/.installed

run: install
	@$(BIN)/agenthub serve $(ARGS)

# The tests themselves stay offline. Without the encoder, those that need it skip.
test: install
	-@$(BIN)/agenthub download
	$(PYTEST) $(addprefix --ignore=,$(SYSTEM_TESTS)) $(ARGS)

# The whole hub in a browser, under faults, with several workers and after an upgrade.
test-system: install
	-@$(BIN)/agenthub download
	$(PYTEST) $(SYSTEM_TESTS) $(ARGS)

# Both of those on PostgreSQL, less those that choose their own database.
test-postgresql: install
	TEST_DATABASE=postgresql $(PYTEST) -m "not own_database" $(ARGS)

# Other people's servers behind the hub, and their SDKs before it. `.ci/frameworks` installs them.
test-frameworks: install
	$(BIN)/pytest tests/frameworks $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	HUB_DATA_DIR=$$(mktemp -d) $(BIN)/agenthub makemigrations --check --dry-run

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --compile-bytecode --python $(PYTHON)
	@touch $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
