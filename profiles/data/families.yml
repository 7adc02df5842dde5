# Which model families lead each category. These are positions, not scores: a family is listed where its entry in
# the source describes it as built for that work. Patterns match the model's id, or its maker's id for it.
leading:
  - models: ["glm-5*"]
    categories: [coding, reasoning, multimodal]
    source: &catalogue "models.dev model descriptions"
    date: 2026-10
  - {models: ["deepseek-v4*"], categories: [coding, reasoning], source: *catalogue, date: 2026-10}
  - {models: ["kimi-k2.7*", "kimi-k3*"], categories: [coding, reasoning], source: *catalogue, date: 2026-10}
  - {models: ["minimax-m3*", "mimo-v2.[5-9]*"], categories: [coding, multimodal], source: *catalogue, date: 2026-10}
  - {models: ["muse-spark*"], categories: [coding, reasoning, multimodal], source: *catalogue, date: 2026-10}
  - {models: ["beam*", "hy3*"], categories: [coding, reasoning], source: *catalogue, date: 2026-10}
  - {models: ["step-5*", "qwen3.8-max*"], categories: [coding, multimodal, writing], source: *catalogue, date: 2026-10}
  - {models: ["inkling*", "qwen3.[78]*"], categories: [reasoning, multimodal], source: *catalogue, date: 2026-10}
  - {models: ["big-pickle", "longcat-2*"], categories: [reasoning], source: *catalogue, date: 2026-10}
  - {models: ["gemma-4*"], categories: [writing], source: *catalogue, date: 2026-10}
  - models: ["*flash*", "*lightning*"]
    categories: [speed]
    source: the makers' names for their fast tiers
    date: 2026-10

# Never chosen automatically, unless discovery.block_defaults is false. Patterns match provider/model.
blocked:
  - {models: ["*antigravity*", "*gemini-cli*"], why: "Google quota reached through an OAuth plugin, meant for Google's own tools"}
  - {models: ["*content-safety*", "*guard*"], why: "a classifier, not an assistant"}
