# tokenweir.yml. Every line is optional; docs/configuration.md describes them all.

# default_provider: opencode        # whom bare /v1 serves
# default_profile: coder            # where `auto` starts
# fallback: [ollama/qwen3-coder]    # tried when the free models cannot answer
# logins: [chatgpt, copilot]        # OpenCode's logins that may pass through

# providers:
#   nas: {like: ollama, base_url: "http://nas:11434/v1"}
#   openrouter: {api_key_env: OPENROUTER_API_KEY}

# profiles:
#   coder:
#     provider: nas
#     model: qwen3-coder:30b
#     limits: {context: 131072, output: 8192}
#     effort: {levels: [low, high], default: high}
#     roles: {plan: max, build: high, explore: low}
#     fallback: [glm-5.3-flash-free]

# privacy:                          # a minimum that you write also binds the models that you pick
#   minimum: zero-retention         # local > zero-retention > retained > may-train = unknown
#   allow: []                       # routes to use although they are below the minimum

# spend:                            # caps in US dollars; a provider or a profile can have its own
#   session: off
#   day: off                        # such as $5
#   month: off

# prune:
#   mode: balanced                  # off | balanced | lean
#   cache_read: 0.1                 # what a cached token costs on free, local and unpriced models

# cache:
#   keep_warm: false                # true: pay a little in a pause, so that Claude's or GPT's cache is not lost

# failover:
#   running_sessions: true          # false: only new sessions move to another route

# hooks:                            # read only from your global tokenweir.yml
#   session_start: {run: git log --oneline -5, context: true}
#   idle: notify-send "OpenCode is done"
#   repository_index: false

# jobs:
#   tools: false                    # true: the agent may ask to schedule tasks and run workflows
#   resume: false                   # true: a turn goes on by itself when a route returns
#   review: off                     # off | risky | always
