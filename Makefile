# Needs Python 3.11+ and make. With npm, the tests also drive the real OpenCode clients.
# With micromamba, the full tests also run a real llama-server and a real Ollama.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 3
OPENCODE_CLIENTS ?= $(CURDIR)/.opencode-clients
LOCAL_SERVERS ?= $(CURDIR)/.local-servers
export OPENCODE_CLIENTS LOCAL_SERVERS

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

OPENCODE_1 := 1.19.5
OPENCODE_2 := 2.2.5
RIPGREP := 1.18.0
POSTGRES := 17
LLAMA_CPP := 9222
OLLAMA := 0.24.0

.PHONY: run demo test test-full lint clients local-servers

run: $(VENV)/.runtime
	$(BIN)/tokenweir serve $(ARGS)

demo: $(VENV)/.dev
	$(BIN)/python -m tests.demo $(ARGS)

test: lint clients
	$(BIN)/pytest -n $(WORKERS) $(ARGS)

test-full: lint clients local-servers
	$(BIN)/pytest -n $(WORKERS) -m "full or not full" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

$(VENV)/.runtime: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tokenweir needs Python 3.11 or newer. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e ".[jobs]"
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

# Takes a package, a version and any build. Each server has its own folder, because Ollama
# crashes when it finds llama.cpp's copy of the ggml library.
define conda_install
@test -f "$(LOCAL_SERVERS)/$(1)/.installed-$(2)" || { \
	echo "Installing $(1) $(2)" \
	&& micromamba create --quiet --yes --prefix "$(LOCAL_SERVERS)/$(1)" --override-channels -c conda-forge "$(1)=$(2)$(3)" \
	&& touch "$(LOCAL_SERVERS)/$(1)/.installed-$(2)"; }
endef

local-servers: $(VENV)/.dev
ifeq ($(shell command -v micromamba),)
	@echo "micromamba not found: the tests that run a real llama-server and Ollama will be skipped."
else
	$(call conda_install,llama.cpp,$(LLAMA_CPP),=cpu*)
	$(call conda_install,ollama,$(OLLAMA),=cpu*)
	$(call conda_install,postgresql,$(POSTGRES))
	@test -f "$(LOCAL_SERVERS)/model.gguf" || { \
		echo "Downloading and converting the test model" \
		&& $(INSTALL) -e ".[test-model]" \
		&& $(BIN)/python tests/real_servers/make_model.py "$(LOCAL_SERVERS)/model.gguf"; }
endif
