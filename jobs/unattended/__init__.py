"""Turns that run with nobody there, on OpenCode servers of our own.

- `run` takes one turn from its checks to its cost. It is what the kinds of job call.
- `servers` starts and stops the servers, and keeps a proxy running for them. `server` is one of them.
- `processes` finds what a server left running, and `spending` keeps a job's cap and reads its cost.
"""
