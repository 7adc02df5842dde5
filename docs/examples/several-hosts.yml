# One model on three hosts, tried in order: a NAS, then this machine's Ollama, then LM Studio.
default_profile: coder
providers:
  nas: {like: ollama, base_url: "http://nas:11434/v1", timeouts: {connect: 2}}
profiles:
  coder:
    provider: nas
    model: qwen3-coder:30b
    limits: {context: 131072, output: 8192}
    hosts:
      - ollama
      - {provider: lmstudio, model: qwen/qwen3-coder-30b}
