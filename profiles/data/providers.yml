# Built-in providers. What is left out comes from the catalogue (models.dev, 2026-10).
#   needs_client    its free models, or all of them, admit only requests that carry OpenCode's own headers
#   anonymous_key   what OpenCode itself sends when the user has no key
#   subscription    a price of zero there is not free
#   any_dialect     it takes the client's dialect as well as its own
#   native_url      where its own format is served, if base_url is an OpenAI-compatible copy. The copy serves the
#                   clients that name the provider in chat. Every other request is sent in its own format.
opencode: {needs_client: free, anonymous_key: public, models_url: "https://opencode.ai/inference/v1/models"}
opencode-go: {needs_client: all, subscription: true}
openrouter: {}
groq: {base_url: "https://api.groq.com/openai/v1"}
cerebras: {base_url: "https://api.cerebras.ai/v1"}
deepseek: {}
google:
  base_url: "https://generativelanguage.googleapis.com/v1beta/openai"
  native_url: "https://generativelanguage.googleapis.com/v1beta"
  dialect: gemini
  any_dialect: [chat, gemini]
mistral: {base_url: "https://api.mistral.ai/v1"}
zai: {}
openai: {base_url: "https://api.openai.com/v1", any_dialect: [chat]}
anthropic: {base_url: "https://api.anthropic.com/v1"}
ollama: {base_url: "http://127.0.0.1:11434/v1", keyless: true}
lmstudio: {base_url: "http://127.0.0.1:1234/v1", keyless: true}
llamacpp: {base_url: "http://127.0.0.1:8080/v1", keyless: true}
