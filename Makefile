# Needs Python 3.11+ and make. With npm, the tests also drive the real OpenCode clients.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 3
OPENCODE_CLIENTS ?= $(CURDIR)/.opencode-clients
export OPENCODE_CLIENTS

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

OPENCODE_1 := 1.19.5
OPENCODE_2 := 2.2.5
RIPGREP := 1.18.0

.PHONY: run demo test test-full lint clients

run: $(VENV)/.runtime
	$(BIN)/tokenweir serve $(ARGS)

demo: $(VENV)/.dev
	$(BIN)/python -m tests.demo $(ARGS)

test: lint clients
	$(BIN)/pytest -n $(WORKERS) $(ARGS)

test-full: lint clients
	$(BIN)/pytest -n $(WORKERS) -m "full or not full" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

$(VENV)/.runtime: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tokenweir needs Python 3.11 or newer. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(INSTALL) -e ".[dev]"
	@touch $@

# Takes a folder, a package and a version. Both OpenCode versions install `opencode`, so each has its own folder.
# OpenCode's install script is what puts the binary in place, and npm asks that it be allowed by name.
define npm_install
@test -f "$(OPENCODE_CLIENTS)/$(1)/.installed-$(3)" || { \
	echo "Installing $(2)@$(3)" \
	&& mkdir -p "$(OPENCODE_CLIENTS)/$(1)" && rm -f "$(OPENCODE_CLIENTS)/$(1)"/.installed-* \
	&& echo '{"private": true, "allowScripts": {"$(2)": true}}' > "$(OPENCODE_CLIENTS)/$(1)/package.json" \
	&& npm install --prefix "$(OPENCODE_CLIENTS)/$(1)" --no-audit --no-fund --no-package-lock --save-exact $(2)@$(3) \
	&& touch "$(OPENCODE_CLIENTS)/$(1)/.installed-$(3)"; }
endef

clients:
ifeq ($(shell command -v npm),)
	@echo "npm not found: the tests that drive the real OpenCode will be skipped."
else
	$(call npm_install,v1,opencode-ai,$(OPENCODE_1))
	$(call npm_install,v2,@opencode/cli,$(OPENCODE_2))
	$(call npm_install,rg,@vscode/ripgrep,$(RIPGREP))
endif
