"""The user's hooks, which the plugin has `tokenweir hook` run. Neither the proxy nor the jobs engine takes part.

`moments` runs a moment's hooks, `process` one command within its limits, `frozen` keeps a session's context,
and `index` is the built-in hook.
"""
