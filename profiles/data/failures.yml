# What an error means. The first rule that matches applies. An error that matches none is a refused request, or under
# a 5xx status the provider's own fault. Collected in 2026-10 and 2027-01 from the sources named.
#
# A rule matches if all that it has of these hold:
#   status        the HTTP status is in the list; 200 is an error inside a stream
#   code, says    either of them. `code` is a regular expression found in one of the error's types and codes.
#                 `says` is a list of them, all found in its message, outside quoted passages. Both see lower case.
#   waits_over    the error states a wait of more than so many seconds
#   page          the body is HTML
# It gives the `class`, and may add:
#   scope         what the cooldown covers, if not the class's usual
#   by_address    the limit is this machine's, whichever key it uses
#   day_ends_at   the hour, UTC, at which a quota returns if no wait is stated
#   utc_offset    the hours by which the provider's clock is ahead of UTC, for a date that names no zone
#   ignore_wait   the stated wait is not to be believed
meanings:
  - &limit 'limit|quota|allowance|allocation|\bcap\b|budget|cool(ing )?down|上限|限额|额度'
  - &used_up 'reach|exceed|exhaust|\bhit\b|used (up|all)|\bspent\b|run out|ran out|\bout of|deplet|达到|用完|用尽|超'
  - &long_period >-
    (?<!to a )(hourly|daily|weekly|monthly)|(per|each|this|an?|\d)[ _-](hour|day|week|month)\b|for today|today's|\b[rt]p[hd]\b|billing (cycle|period)
    |(session|plan|subscription|usage) (limit|quota)|(reached|hit) your (?!.{0,20}(rate|concurren|request)).{0,30}limit
    |每[日天周月]|小时
  - &per_minute 'per[ _-]?(min|sec)|\b[io]?[rt]p[ms]\b|/min(ute)?\b|tokens a minute'
  - &money 'balance\b|credits?\b|funds|extra usage|余额|额度不足'
  - &lacking >-
    insufficient|not enough|too low|\bout of|exhaust|deplet|\bno (more |remaining )?(credit|balance|funds)|negative
    |used (up|all)|have any|(are|is) required|top.?up|recharge|\$0(\.0+)?(?![.\d])|不足
  # Whole words: `prompt_cache_key` or `input[3].id` may be too long without the conversation being so.
  - &length >-
    \b(context|prompt|inputs?)\b(?![\[.]\w)|context_(length|window|size)|\btokens\b|token (limit|count)|(seq|model)_len
    |conversation|current length|messages? (length|size|too)|request (size|body|entity)|payload|上下文|输入
  - &over >-
    too (long|large|big|many (\w+ )?tokens)|exceed|(longer|larger|greater|more) than (the|this|max|\d)|over the (limit|max)|overflow
    |(not|n't) fit|must be (<|less than|at most)|(but|while) .{0,30}(limit|size|length|maximum) is|is only \d|超长|过长|超过|超出
  - &model '\bmodel|模型'
  - &gone >-
    (not|n't) (exist|found|available|enabled|have access)|no longer|unavailable|decommission|deprecated|retired|discontinued
    |(unknown|invalid|unsupported|no such) model|model (is )?disabled|end of life|不存在|无权

rules:
  - class: safety_stop
    code: >-
      policy.?violation|content.?(filter|policy)(?!_error)|(cyber|bio|safety|usage)_policy|^safety|^refusal$
      |moderation_blocked|prohibited_content|data_?inspection_?failed|censorship|sensitive_?(content|words)|guardrail_(interv|block|viol)|^1301$
    says:
      - >-
        policy.?violation|content (management|filtering|moderation) polic|triggering .{0,30}content management|content.policy|content exists risk
        |(blocked|flagged|rejected|refused|stopped|filtered|failed) (by|due to|for|as a result of) .{0,40}(safety|moderation|content.filter|guardrail)
        |(input|prompt|content|request|output) (was|has been) flagged|requires moderation|violat\w+ .{0,30}(usage|safety|guardrail) (polic|guideline)
        |prohibited_content|(inappropriate|unsafe|sensitive)[ _](content|words)|considered high risk|for safety reasons|new_sensitive
        |敏感(词|内容)
    source: the wording of OpenAI, Azure, Anthropic, Google, OpenRouter, xAI, DeepSeek, Moonshot, Z.ai, Alibaba and MiniMax; not checked against live replies
  - class: safety_stop
    says:
      - '\b(safety|moderation|content.filter\w*|harmful|acceptable use|(usage|use) polic\w+|recitation)\b(?!-)'
      - 'block|reject|refus|declin|flagged|violat|filtered|triggered|detected'
  - {class: safety_stop, status: [403], code: moderation|flagged, says: [moderation|flagged], source: OpenRouter}

  # Providers' own codes, and words that only one of them uses.
  - {class: bad_request, status: [403], page: true, source: "a firewall, which often objects to one request's text"}
  - {class: bad_request, code: weight_exceeds_budget, says: [no endpoints found that (support|can handle)], source: "OpenRouter, of one request"}
  - {class: quota, by_address: true, day_ends_at: 0, code: freeusagelimiterror, source: "Zen gateway, ipRateLimiter"}
  - {class: quota, scope: account, code: "(go|black)usagelimiterror", source: Zen gateway}
  - {class: quota, scope: account, day_ends_at: 0, says: [free-models-per-day], source: openrouter.ai/docs/api_reference/limits}
  - {class: quota, scope: account, utc_offset: 8, code: "^(1308|1310)$", source: "Z.ai, in openclaw/openclaw#33813 and can1357/oh-my-pi#11014"}
  - {class: quota, scope: account, code: ^2056$, says: ['\(2056\)'], source: MiniMax}
  - {class: overload, code: ^1305$, source: openclaw/openclaw#33813}
  - {class: overflow, code: ^1261$, source: Z.ai}
  - {class: client_refused, code: freetiererror|missingsessionid|upgraderequired, source: anomalyco/opencode#49621}
  - class: foreign_reasoning
    status: [200, 400, 404]
    code: encrypted_content
    says: ["encrypted.content|invalid .?signature.? in .?thinking|bound to a different conversation|item with id .rs_"]
    source: anomalyco/opencode#48964; platform.claude.com/docs/build-with-claude/preserved-thinking
  - class: foreign_reasoning
    status: [400]
    says: ['thought.?signature', 'corrupt|invalid|not valid']
    source: the wording of Google; not checked against live replies
  # Google states a short wait even where waiting cannot help. Its day ends at midnight Pacific time, an hour sooner in summer.
  - class: quota
    ignore_wait: true
    day_ends_at: 8
    status: [429]
    code: perday
    says: ['limit: 0\b|perday']
    source: continuedev/continue#9570; ai.google.dev/gemini-api/docs/rate-limits, read 2027-01-02

  # One request that is larger than a minute's allowance. No wait helps.
  - {class: too_large_for_rate, status: [413], code: rate_limit_exceeded, says: [*per_minute], source: console.groq.com/docs/rate-limits}
  - {class: too_large_for_rate, status: [413, 429], says: ['too large', 'limit \d+, requested \d+']}
  - {class: too_large_for_rate, says: [too large, *per_minute], source: OpenAI}
  # Any other limit by the minute, whatever else the error offers to sell.
  - {class: rate_limit, status: [200, 400, 403, 429], says: [*limit, *per_minute]}
  - {class: rate_limit, status: [429], says: [too many concurrent]}

  # Money.
  - {class: no_credit, scope: model, says: ['can only afford|credits .{0,20}for this model'], source: "OpenRouter, Anthropic; another model may be afforded"}
  - class: quota
    scope: account
    code: spend(ing)?_limit
    says: ['spend(ing)? (limit|cap)|specified .{0,20}usage limit', *used_up]
    source: anthropics/claude-code#38035
  - class: no_credit
    code: >-
      creditserror|monthlylimiterror|userlimiterror|insufficient_?(user_)?(quota|balance|credit|funds)|billing_error
      |exceeded_current_quota|arrearage|credits_required|usage_not_included|^1113$
    says: [*money, *lacking, '\A(?![\s\S]*schema)']
    source: Zen gateway; OpenAI and Anthropic SDKs; experientiallabs/experiential#958
  - {class: no_credit, says: ['billing hard limit|in arrears|in good standing|limit is set to \$0(?![.\d])|欠费']}

  # A limit with a period.
  - {class: quota, status: [429], says: [*long_period]}
  - {class: quota, says: [*limit, *used_up, *long_period]}
  - {class: quota, waits_over: 120, says: [*limit]}
  - {class: quota, code: usage_?limit|quota_reached}
  - {class: no_credit, scope: model, status: [402], source: HTTP}

  # A length over a maximum. A complaint about only the reply's length, or one field's, is no overflow.
  - class: overflow
    status: &too_long [200, 400, 403, 413, 422, 500]
    code: context_(length|window|size)_(exceeded|error)|(prompt|input)_too_long
    says: ['maximum (context|prompt|input) (length|limit)|reduce the length of the messages|range of input length']
    source: the providers' own errors, as listed by OpenCode and earendil-works/pi; anomalyco/opencode#45834
  - class: bad_request
    status: [400, 422]
    says: ['\A(?![\s\S]*(context|prompt|input(?! validation)|tokens in ))', '(max|maximum|new|output|completion|budget)[ _]tokens', *over]
  - class: bad_request
    status: [400, 422]
    says: ['\A\W?max_(\w+_)?tokens\W? must be (<|less than|at most)']
    source: Groq, which goes on to mention the window
  - {class: rate_limit, status: [200, 400, 403], code: rate_?limit|throttl|too_many_requests, says: ['rate.?limit|too many requests']}
  - {class: overflow, status: *too_long, says: [*length, *over, '\A(?![\s\S]*(deadline|time.?out|quota|string too long|array too long|image|description|too many tools|cancel|retries))']}
  - {class: overflow, status: [413], source: "Anthropic request_too_large; Cerebras and Mistral send no body"}

  # A model that this key cannot have.
  - class: withdrawn
    status: &refusals [200, 400, 401, 403, 404, 410, 422, 451]
    code: modelerror|region|unsupported_country|model_(not_found|decommissioned|not_supported|not_available)|invalid_model
    says:
      - >-
        model is unavailable|no endpoints found|data policy|not a valid model|invalid.model|promotion has ended
        |model\W{1,4}[\w./:-]+\W{1,4}(is )?not (supported|found)\W*$|(in|from) your (region|country)|location is not supported
    source: Zen gateway; tashfeenahmed/freellmapi#270; diegosouzapw/OmniRoute#11486
  - {class: withdrawn, status: [404, 410], says: [*model], source: Ollama and Anthropic answer 404 for a model they lack}
  - {class: withdrawn, status: *refusals, says: [*model, *gone, '\A(?![\s\S]*(param|field|tool|image|temperature|top_[pk]|reasoning_effort|for this model|with this model))']}

  # A key that is no good.
  - {class: bad_key, status: [401], source: HTTP}
  - class: bad_key
    status: [200, 400, 403]
    code: authentication_error|invalid_api_key|api_key_invalid
    says:
      - >-
        api.?key.{0,20}(not valid|invalid|expired|revoked|disabled)|(invalid|incorrect).{0,3}api.?key
        |(account|organization) .{0,20}(suspended|disabled|deactivated|banned)
    source: Google answers 400

  # What the status alone says.
  - {class: client_refused, status: [426], source: HTTP}
  - {class: rate_limit, status: [429], source: HTTP}
  - {class: bad_request, status: [200], code: invalid_request|invalid_prompt, source: errors inside a stream}
  - {class: network, status: [301, 302, 303, 307, 308, 404, 405, 407], source: "a wrong address; redirects are never followed"}
  - {class: overload, status: [200, 408, 409, 498, 499], source: "HTTP; any 5xx counts too"}
