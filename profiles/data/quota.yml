# The headers in which providers say how much quota is left. Read 2027-01, from guides and clients, not from live replies.
#
# A row is one allowance. Of the rows with the same `remaining` header, the first that fits the provider counts.
#   name           as shown to users
#   unit           requests, tokens or percent
#   headers        the name of its headers, where {} stands for limit, remaining or reset
#   limit, remaining, reset    one header's name, in place of that pattern. `header#field` is a field of `a=1&b=2`
#   providers      the only providers that it holds for. Without it: any, a user's own gateway included
#   refills        `steadily`, to be full at the reset; or all at once, `at_reset`
#   period         the seconds that an empty allowance is taken to need, where no reset is stated
#   takes          what a request needs of it: `one`, its `prompt`, its `uncached_prompt`, or `prompt_and_reply`.
#                  `nothing` is for an allowance that is only shown
#   rounded_to     the step to which `remaining` is rounded
#   counts_used    `remaining` holds what is used
#   waived_by      headers that are `true` when requests go on past the allowance
allowances:
  # Anthropic: copies of platform.claude.com/docs/api/rate-limits. `tokens` repeats whichever limit is tightest.
  - {name: requests, unit: requests, headers: "anthropic-ratelimit-requests-{}", period: 60}
  - &anthropic {name: tokens, unit: tokens, headers: "anthropic-ratelimit-tokens-{}", period: 60, rounded_to: 1000}
  - {<<: *anthropic, name: input tokens, headers: "anthropic-ratelimit-input-tokens-{}", takes: uncached_prompt}
  - {<<: *anthropic, name: output tokens, headers: "anthropic-ratelimit-output-tokens-{}"}

  # Groq: copies of its rate-limit guide, and a published capture. It uses OpenAI's names for other periods.
  - {name: requests a day, unit: requests, headers: "x-ratelimit-{}-requests", providers: [groq], period: 86400}
  - name: tokens a minute
    unit: tokens
    headers: x-ratelimit-{}-tokens
    providers: [groq]
    period: 60
    takes: uncached_prompt

  # OpenAI: copies of its rate-limit guide.
  - {name: requests, unit: requests, headers: "x-ratelimit-{}-requests", period: 60}
  - {name: tokens, unit: tokens, headers: "x-ratelimit-{}-tokens", period: 60, takes: prompt}
  - {name: project tokens, unit: tokens, headers: "x-ratelimit-{}-project-tokens", period: 60, takes: prompt}

  # Cerebras: its rate-limit guide, and clients. It reserves the reply's maximum in advance.
  - &cerebras_requests
    {name: requests a minute, unit: requests, headers: "x-ratelimit-{}-requests-minute", period: 60, refills: at_reset}
  - {<<: *cerebras_requests, name: requests an hour, headers: "x-ratelimit-{}-requests-hour", period: 3600}
  - {<<: *cerebras_requests, name: requests a day, headers: "x-ratelimit-{}-requests-day", period: 86400}
  - &cerebras_tokens
    name: tokens a minute
    unit: tokens
    headers: x-ratelimit-{}-tokens-minute
    providers: [cerebras]
    period: 60
    refills: at_reset
    takes: prompt_and_reply
  - {<<: *cerebras_tokens, name: tokens an hour, headers: "x-ratelimit-{}-tokens-hour", period: 3600}
  - {<<: *cerebras_tokens, name: tokens a day, headers: "x-ratelimit-{}-tokens-day", period: 86400}

  # Mistral: clients. No reset is known to come with these.
  - {name: requests a minute, unit: requests, headers: "x-ratelimit-{}-req-minute", period: 60}
  - {name: tokens a minute, unit: tokens, headers: "x-ratelimit-{}-tokens-minute", period: 60, takes: prompt}
  - {name: tokens a month, unit: tokens, headers: "x-ratelimit-{}-tokens-month", period: 2592000, takes: prompt}

  # OpenRouter: openrouter.ai/docs/api_reference/limits. They come only with its own 429.
  - {name: requests, unit: requests, headers: "x-ratelimit-{}", providers: [openrouter], refills: at_reset}

  # A ChatGPT plan: clients. Either window may be five hours or a week.
  - &codex
    name: primary window
    unit: percent
    remaining: x-codex-primary-used-percent
    reset: x-codex-primary-reset-at
    counts_used: true
    refills: at_reset
    waived_by: [x-codex-credits-has-credits, x-codex-credits-unlimited]
  - {<<: *codex, name: secondary window, remaining: x-codex-secondary-used-percent, reset: x-codex-secondary-reset-at}

  # Copilot: clients. Not every model or request draws on it.
  - &copilot
    name: premium requests
    unit: percent
    remaining: x-quota-snapshot-premium_interactions#rem
    reset: x-quota-snapshot-premium_interactions#rst
    refills: at_reset
    takes: nothing
  - {<<: *copilot, name: session limit, remaining: "x-usage-ratelimit-session#rem", reset: "x-usage-ratelimit-session#rst"}
  - {<<: *copilot, name: weekly limit, remaining: "x-usage-ratelimit-weekly#rem", reset: "x-usage-ratelimit-weekly#rst"}

# Providers that send no such header, and whose free models may draw on one daily count. Source: Zen gateway, ipRateLimiter
shared_by_free_models: [opencode]

# Free plans whose tokens a minute do not cover one request of OpenCode's. Source: console.groq.com/docs/rate-limits
small_free_plans: {groq: 8000}
