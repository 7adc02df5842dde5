# A paid model has no fallback unless you write one. These hops cross dialects, from Messages to chat and Responses.
# No terms are on record for Anthropic or OpenAI; OpenRouter is told to enforce the minimum itself.
privacy: {minimum: retained, allow: [openai/gpt-5.5]}
profiles:
  sonnet:
    provider: anthropic
    model: claude-sonnet-4-6
    fallback: [openrouter/anthropic/claude-sonnet-4.6, openai/gpt-5.5]
