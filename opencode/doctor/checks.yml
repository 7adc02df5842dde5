# What `tokenweir doctor` looks for in OpenCode's config.

# Built-in agents whose ban on editing a global `permission.edit` overrides (seen with OpenCode 1.19.5).
read_only_agents: [plan, explore]
other_built_in_agents: [build, general, title, summary, compaction]
# Roles that a request can have although OpenCode's config defines no such agent.
other_roles: [default, subagent, reviewer, locate, verify]

# Plugins that rewrite old tool output themselves, by a part of their name.
pruning_plugins:
  - opencode-dcp              # https://github.com/Tarquinen/opencode-dynamic-context-pruning, 2027-01
  - context-prun
  - pruner
  - magic-context             # @cortexkit/opencode-magic-context
  - nocreep                   # its README, 2027-01
  - serkanalgur/opencode-slim # its README, 2027-01
  - opencodev2-slim           # the same, for OpenCode 2
  - opencode-acp              # https://github.com/ranxianglei/opencode-acp, 2027-01
