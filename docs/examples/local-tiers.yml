# Titles go to a 3B model, review to a 7B and building to a 30B. Nothing leaves your network.
default_provider: ollama
default_profile: builder
privacy: {minimum: local}
profiles:
  tiny: {provider: ollama, model: "qwen2.5-coder:3b"}
  critic: {provider: ollama, model: "qwen2.5-coder:7b"}
  builder: {provider: ollama, model: "qwen3-coder:30b"}
tiers: {small: tiny, medium: critic, large: builder}
roles: {title: small, locate: small, reviewer: medium, build: large}
