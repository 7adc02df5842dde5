"""Fewer permission prompts: replays shell history against OpenCode's rules, and picks commands to allow.

`history` collects the shell calls, `splitting` cuts each into the commands that OpenCode would check, and `replay`
judges them. The allow-list and the writing of rules are in `opencode.install`.
"""
