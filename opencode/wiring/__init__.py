"""What OpenCode's config says, and what it must say for requests to reach the proxy.

`files` finds and reads the config and the logins, and `addresses` says where each provider is sent.
`plan` works out the changes, with `unroutable` (who must be left alone), `picker` (the model list)
and `default_model` (keeping OpenCode's own choice). `snippet` is the config to paste by hand,
and `kept_addresses` holds on to an address that the config has lost. `logins` finds those that the plugin can carry.
`tui_config` makes the file from which OpenCode 1 loads the sidebar.

It reads OpenCode's files and the environment, and changes none of them: `install` and `launch` apply its plans.
"""
