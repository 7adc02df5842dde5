# Zen's free models mostly share one quota, so fall back to another provider, then to this machine.
profiles:
  glm-5.3-flash-free:
    fallback: [deepseek-v4.1-flash-free, cerebras/gpt-oss-120b, ollama/qwen3-coder:30b]   # Cerebras is paid
