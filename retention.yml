# What each provider may do with a prompt. The first entry that matches a model applies, and a
# retention.yml in your config folder is read before this one. A model that matches none is `unknown`.
#
#   class   local > zero-retention > retained > may-train = unknown
#   basis   stated: the source says so of these models. inferred: it follows from what the source says.
#   date    when the source said it or, if it has no date, when it was read
- provider: opencode
  models: [glm-5.3-flash-free, deepseek-v4.1-flash-free, space-bunny-free, longcat-2.5-preview-free]
  class: zero-retention
  basis: stated
  source: &zen https://opencode.ai/v2/docs/console/models/, as quoted by third parties
  date: 2026-11-04
- provider: opencode
  models: [beam-free]
  class: retained
  note: Not used for training; kept for 30 days.
  basis: stated
  source: *zen
  date: 2026-11-04
- provider: opencode
  models:
    - big-pickle
    - flint-40b-free
    - mimo-v2.6-flash-free
    - nemotron-3-ultra-free
    - nemotron-3.5-lightning-free
    - nemotron-3.5-super-vl-free
    - muse-spark-1.3-contributor-free
  class: may-train
  basis: stated
  source: *zen
  date: 2026-11-04
- provider: opencode
  models: ["gpt-*", "claude-*"]
  class: retained
  note: Kept for 30 days.
  basis: stated
  source: https://opencode.ai/docs/zen
  date: 2026-08
- provider: opencode
  models: ["*stral*"]
  class: retained
  note: Mistral's models are not trained on prompts, which are kept under Mistral's own policy.
  basis: inferred
  source: *zen
  date: 2027-01-02
- provider: opencode
  paid_only: true
  class: zero-retention
  note: Zen's default terms. Free models are usually exceptions, so a new one does not inherit them.
  basis: inferred
  source: https://opencode.ai/docs/zen
  date: 2026-08
- provider: groq
  class: retained
  note: No training and no retention by default, but abuse logs last up to 30 days unless you turn them off.
  basis: inferred
  source: https://console.groq.com/docs/your-data; on training, as summarised by pacocartones/free-llm-api-hub
  date: 2026-10
- provider: cerebras
  class: zero-retention
  basis: stated
  source: Cerebras privacy policy, as summarised by conductatlas.com
  date: 2026-10
- provider: google
  class: may-train
  note: >-
    Unpaid use trains models outside the EEA, UK and Switzerland, and a key does not show its plan.
    Paid use is `retained`, with abuse logs for 55 days.
  basis: inferred
  source: https://ai.google.dev/gemini-api/terms, as summarised by pacocartones/free-llm-api-hub; https://ai.google.dev/gemini-api/docs/usage-policies
  date: 2026-10
- provider: deepseek
  class: may-train
  note: Stored with no fixed period; summaries disagree on training.
  basis: inferred
  source: DeepSeek privacy policy, as summarised by meetily.ai and privacygpt.lynicis.dev
  date: 2026-10
- provider: mistral
  class: may-train
  note: The free plan trains unless you opt out, and a key does not show its plan. The paid Scale plan does not train.
  basis: inferred
  source: https://help.mistral.ai/en/articles/455207-can-i-opt-out-of-my-input-or-output-data-being-used-for-training
  date: 2027-01-04
- provider: openai
  class: retained
  note: Not used for training unless you opt in; abuse logs last up to 30 days.
  basis: stated
  source: https://developers.openai.com/api/docs/guides/your-data
  date: 2027-01-04
- provider: anthropic
  class: retained
  note: Not used for training by default; deleted within 30 days, unless flagged.
  basis: stated
  source: >-
    https://privacy.anthropic.com/en/articles/7996866-how-long-do-you-store-personal-data;
    https://support.anthropic.com/en/articles/7996868-is-my-data-used-for-model-training
  date: 2027-01-04
- provider: zai
  paid_only: true
  class: zero-retention
  note: Its data processing addendum says that API content is not stored. The free models are not named.
  basis: inferred
  source: Z.ai privacy policy, as summarised by https://infercheck.eu/en/provider/zhipu-ai
  date: 2027-01-04
- provider: opencode-go
  models: [glm-5.1, glm-5.2, glm-5.3, kimi-k2.6, kimi-k2.7-code, kimi-k3, mimo-v2.5, mimo-v2.5-pro, minimax-m2.7,
    minimax-m3, qwen3.6-plus, qwen3.7-max, qwen3.7-plus, qwen3.8-max, hy3]
  class: zero-retention
  basis: stated
  source: &go packages/web/src/content/docs/go.mdx in https://github.com/anomalyco/opencode
  date: 2026-08
- provider: opencode-go
  models: ["grok-*", "gpt-*"]
  class: retained
  note: Not used for training; kept for 30 days.
  basis: inferred
  source: *go
  date: 2026-08
- provider: opencode-go
  class: unknown
  note: Go states terms model by model. The source does not list this one, or only under an agreement that has run out.
  basis: inferred
  source: *go
  date: 2026-08
- provider: openrouter
  class: unknown
  note: The terms are those of the host that serves a request. On a hop, tokenweir asks for one that meets your floor.
  basis: stated
  source: https://openrouter.ai/docs/guides/privacy/zdr
  date: 2027-01-04
- provider: ollama
  models: ["*-cloud", "*:cloud"]
  class: unknown
  note: A local Ollama forwards these to its cloud service.
  basis: inferred
  source: https://docs.ollama.com/cloud
  date: 2026-10
- {provider: ollama, class: local, basis: inferred, source: runs on your own network, date: 2027-01-02}
- {provider: lmstudio, class: local, basis: inferred, source: runs on your own network, date: 2027-01-02}
- {provider: llamacpp, class: local, basis: inferred, source: runs on your own network, date: 2027-01-02}

# OpenCode's logins. A token does not show its plan, so only a host that serves companies alone has better terms.
- &chatgpt
  provider: login:chatgpt
  class: may-train
  note: Personal plans train unless you opt out. Business and Enterprise plans do not.
  basis: inferred
  source: OpenAI's Data Controls FAQ, as summarised by productionai.institute/ai-data-use/chatgpt
  date: 2027-01-04
- {<<: *chatgpt, provider: "login:chatgpt-codex"}
- &copilot
  provider: login:copilot
  class: may-train
  note: Free, Pro and Pro+ train unless you opt out. Business and Enterprise do not.
  basis: inferred
  source: &github GitHub's announcement of March 2026, as reported by particle.news and pulse24.ai
  date: 2026-03-25
- {<<: *copilot, provider: "login:copilot-individual"}
- &copilot_for_companies
  provider: login:copilot-business
  class: retained
  note: Not used for training. How long prompts from outside an IDE are kept was not established.
  basis: inferred
  source: *github
  date: 2026-03-25
- {<<: *copilot_for_companies, provider: "login:copilot-enterprise"}
- {<<: *copilot_for_companies, provider: "login:copilot-ghe"}
