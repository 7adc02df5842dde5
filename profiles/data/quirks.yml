# How models and providers depart from their dialects. config/quirks.py defines the values.
# A rule applies when all of its patterns match; later rules win, so providers follow models.
- models: ["deepseek*"]
  set: {reasoning_field: reasoning_content, reasoning_required: true, thinks_by_default: true}
  source: api-docs.deepseek.com/guides/thinking_mode; NousResearch/hermes-agent#18263
  date: 2026-10
- models: ["kimi*"]
  set: {reasoning_field: reasoning_content, reasoning_required: true, thinks_by_default: true}
  source: Tarquinen/opencode-dynamic-context-pruning#328
  date: 2026-10
- models: ["kimi*"]
  set: {call_id_pattern: ".+"}  # it stops calling tools if its own ids are sanitised
  source: MoonshotAI/kimi-code#2503
  date: 2026-10
- models: ["kimi-k3*"]
  set: {default_effort: max}
  source: models.dev
  date: 2026-07
- models: ["glm*"]
  set: {keeps_turn_reasoning: true, thinks_by_default: true, effort_breaks_cache: true}
  source: docs.z.ai/guides/capabilities/thinking-mode
  date: 2026-10
- models: ["minimax*"]
  set: {old_reasoning: keep}
  source: novita.ai/docs/guides/llm-interleaved-thinking
  date: 2026-10
- models: ["gemini*"]
  set: {old_reasoning: keep, call_signature: skip_thought_signature_validator}
  source: ai.google.dev/gemini-api/docs/thought-signatures
  date: 2026-10
- providers: [google]
  models: ["gemini-2.5*"]
  set: {effort_budgets: {low: 1024, medium: 8192, high: 24576}}
  source: ai.google.dev/gemini-api/docs/openai
  date: 2027-01
- models: ["gpt-[4-9]*", "o[134]*"]
  set:
    old_reasoning: drop
    keeps_turn_reasoning: true
    effort_breaks_cache: true
    plain_schema_root: true
    call_id_pattern: ".{1,40}"
    max_tokens_field: max_completion_tokens
  source: OpenAI SDK; openai/codex#35416; BerriAI/litellm#11392
  date: 2026-10
- models: ["gpt-5.[6-9]*", "gpt-[6-9]*"]
  set: {cache: breakpoints}
  source: developers.openai.com prompt-caching guide
  date: 2026-10
- models: ["claude*", "*anthropic?claude*", "databricks-claude*"]
  set:
    plain_schema_root: true
    refuses_blank_text: true
    thinking_fixes_sampling: true
    old_reasoning: drop
    keeps_turn_reasoning: true
    effort_breaks_cache: true
    cache: marks
    call_id_pattern: "[a-zA-Z0-9_-]{1,64}"
    unique_call_ids: true
    max_temperature: 1
  source: Anthropic SDK; openclaw/openclaw#44436; farion1231/cc-switch#1181; anomalyco/opencode#46628; anomalyco/opencode#31259
  date: 2026-10
- models: ["claude-fable-5[-.][1-9]*", "claude-mythos-5[-.][1-9]*", "claude-*-5[-.][5-9]*"]
  set: {binds_history: true}
  source: platform.claude.com/docs/build-with-claude/preserved-thinking
  date: 2026-10
- models: ["claude-*-4[-.][7-9]*", "claude-*-[5-9]*"]
  set: {thinking_type: adaptive}
  source: &thinking models.dev, reasoning_options
  date: 2026-10
- models: ["claude-*-4[-.]6*"]
  set: {thinking_type: null}
  source: *thinking
  date: 2026-10
- models: ["claude-3*", "claude-*-4", "claude-*-4[-.][0-5]*"]
  set: {thinking_type: enabled}
  source: *thinking
  date: 2026-10
- models: ["claude-opus-[5-9]*", "claude-sonnet-[5-9]*", "claude-haiku-[5-9]*", "claude-fable*", "claude-mythos*"]
  set: {refuses_prefill: true, rejected_fields: [temperature, top_p, top_k]}
  source: anomalyco/opencode#32548; models.dev, temperature
  date: 2027-01
- models: ["claude-*-4[-.][6-9]*"]
  set: {refuses_prefill: true}
  source: anomalyco/opencode#32548
  date: 2027-01
- models: ["claude-*-4[-.][7-9]*"]
  set: {rejected_fields: [temperature, top_p, top_k]}
  source: models.dev, temperature
  date: 2027-01
- models: ["claude-opus-5[-.][5-9]*", "claude-sonnet-5[-.][5-9]*", "claude-fable-5[-.][1-9]*", "claude-mythos-5[-.][1-9]*"]
  set: {refuses_forced_tool: true}
  source: &second-hand other clients' tables of Claude's models
  date: 2027-01
- models: ["claude-sonnet-5[-.][5-9]*"]
  set: {thinking_off_type: between_tools}
  source: *second-hand
  date: 2027-01
- models: ["qwen*", "qwq*"]
  set: {one_system_message: true}
  source: anomalyco/opencode#16560
  date: 2027-01
- models: ["kimi*"]
  set: {refuses_blank_text: true}
  source: users' reports of its error for an empty assistant message
  date: 2027-01
- models: ["claude*"]
  set: {cache_lifetime: 300}
  source: Anthropic SDK, cache_control.ttl
  date: 2027-01
- models: ["gemini*"]
  set: {cache_lifetime: 300}  # Google promises none
  source: OpenRouter's prompt-caching guide
  date: 2027-01
- models: ["gpt-4*", "gpt-5", "gpt-5-*", "gpt-5.[0-5]*", "o[134]*"]
  set: {cache_lifetime: 86400}  # later models state only a least lifetime
  source: OpenAI SDK, prompt_cache_retention
  date: 2027-01
- models: ["mistral*", "devstral*", "codestral*", "magistral*", "ministral*"]
  set: {call_id_pattern: "[a-zA-Z0-9]{9}", call_id_length: 9, strict_turns: true}
  source: mnfst/llm-gateway#1182; NousResearch/hermes-agent#20154
  date: 2026-10

- providers: [deepseek]
  set: {reasoning_field: reasoning_content, reasoning_required: true, max_tokens_field: max_tokens}
  source: api-docs.deepseek.com/guides/thinking_mode
  date: 2026-10
- providers: [zai]
  set: {old_reasoning: keep, max_tokens_field: max_tokens}  # the server clears it already
  source: docs.z.ai/guides/capabilities/thinking-mode
  date: 2026-10
- providers: ["zai-coding-plan", "zhipuai-coding-plan"]
  set: {old_reasoning: keep}  # preserved thinking wants it unedited
  source: docs.z.ai/guides/capabilities/thinking-mode
  date: 2026-10
- providers: [openrouter]
  set:
    reasoning_field: null
    call_signature: null
    effort_field: reasoning.effort
    retention_fields:
      zero-retention: {provider: {data_collection: deny, zdr: true}}
      retained: {provider: {data_collection: deny}}
  source: openrouter.ai/docs/features/zdr; OpenRouter SDK
  date: 2026-10
- providers: [openrouter]
  models: ["qwen*-plus*", "qwen*-flash*", "qwen*-max*"]
  set: {cache: marks}
  source: OpenRouter's prompt-caching guide; models.dev, cache_write
  date: 2027-01
- providers: [openrouter, cerebras, mistral]
  set: {accepted_fields: [prompt_cache_key], unasked_usage: usage}
  source: https://openrouter.ai/docs/use-cases/usage-accounting; usage at Cerebras and Mistral is unchecked
  date: 2027-01
- providers: [groq]
  set: {unasked_usage: x_groq.usage}
  source: "@ai-sdk/groq"
  date: 2027-01
- providers: [groq, cerebras]
  set:
    reasoning_field: reasoning
    reasoning_required: false
    message_keys: [role, content, name, tool_calls, tool_call_id, reasoning]
    standard_fields_only: true
  source: decolua/9router#1649; Alishahryar1/free-claude-code#1136
  date: 2026-10
- providers: [groq]
  set: {cache_lifetime: 7200}
  source: Groq's prompt-caching guide
  date: 2027-01
- providers: [cerebras]
  set: {cache_lifetime: 3600}  # the longest; it promises 5 minutes
  source: Cerebras's prompt-caching guide
  date: 2027-01
- providers: [mistral]
  set:
    reasoning_field: none
    message_keys: [role, content, name, tool_calls, tool_call_id]
    standard_fields_only: true
    rejected_fields: [stream_options]
    max_tokens_field: max_tokens
    call_id_pattern: "[a-zA-Z0-9]{9}"
    call_id_length: 9
    strict_turns: true
    thinking_chunks: true
  source: Mistral SDK; decolua/9router#1649; mnfst/llm-gateway#1182; BerriAI/litellm#17761; zed-industries/zed#47579
  date: 2026-10
- providers: [opencode]
  models: ["mistral*"]
  set: {thinking_chunks: true}
  source: models.dev gives it Mistral's own client
  date: 2026-10
- providers: [google]
  models: ["gemini-[12].*"]
  set: {call_signature: null}  # signatures are checked from Gemini 3 on
  source: ai.google.dev/gemini-api/docs/thought-signatures
  date: 2027-01
- providers: [google]
  set: {reasoning_field: none, standard_fields_only: true}
  source: ai.google.dev/gemini-api/docs/openai
  date: 2026-10
- providers: [openai]
  set: {reasoning_field: none, standard_fields_only: true, call_id_pattern: ".{1,40}", max_tokens_field: max_completion_tokens}
  source: OpenAI SDK; BerriAI/litellm#11392
  date: 2026-10
- providers: [openai]
  set: {accepted_fields: [prompt_cache_key, prompt_cache_retention, prompt_cache_options]}
  source: OpenAI SDK
  date: 2027-01
- providers: [openai]
  models: ["gpt-5.[4-9]*", "gpt-[6-9]*"]
  set: {needs_own_dialect: with_tools}  # in chat it refuses tools unless reasoning is off
  source: BerriAI/litellm#34569
  date: 2027-01
- providers: [openai]
  models: ["*codex*", "gpt-*-pro*", "o[134]-pro*"]
  set: {needs_own_dialect: always}
  source: ResponsesModel in openai/openai-ruby, for o1-pro; other clients' tables, for Codex and o3-pro; the rest is unchecked
  date: 2027-01
- providers: [anthropic]
  set: {standard_fields_only: true, call_id_pattern: "[a-zA-Z0-9_-]{1,64}", unique_call_ids: true, cache: marks}
  source: Anthropic SDK; anthropics/claude-code#20885
  date: 2026-10
- urls: ["https://api.anthropic.com/*"]
  set: {cache_renewal: max_tokens}
  source: Anthropic SDK, max_tokens; anthropics/skills, prompt-caching.md
  date: 2027-01
- urls: ["https://api.openai.com/*"]
  models: ["gpt-5.[6-9]*", "gpt-[6-9]*"]
  set: {cache_renewal: prewarm, cache_least_lifetime: 1800}
  source: OpenAI SDK, prompt_cache_options
  date: 2027-01
- providers: [ollama]
  set: &ollama {reasoning_field: reasoning, reasoning_required: false, max_tokens_field: max_tokens, truncates_silently: true}
  source: ollama/ollama openai/openai.go, server/prompt.go
  date: 2026-10
- urls: ["*:11434/*"]
  set: *ollama
  source: Ollama's default port
  date: 2026-10
- providers: [ollama]
  models: ["*-cloud", "*:cloud"]
  set: {truncates_silently: false}  # run by Ollama's service, at their full window
  source: docs.ollama.com/cloud
  date: 2026-10
- urls: ["https://ollama.com/*"]
  set: {truncates_silently: false}
  source: docs.ollama.com/cloud
  date: 2026-10
