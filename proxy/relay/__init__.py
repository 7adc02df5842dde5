"""Carries a request from the client to a provider, and the reply back. Start at `path.complete`.

Ways in
    endpoint      the ASGI endpoint, which reads the URL
    ask           one prompt from the command line, with no server
    other_paths   any other call under a provider's prefix, relayed untouched; `relayed_record` writes its row

The path
    path          the steps of a request, in order
    incoming      reads and identifies it, and finds its chain
    failover      runs the search for a route that answers; `race` runs attempts side by side
    outgoing      builds one attempt: prune, set effort, guard, admit, adapt; `guard_step` applies the guards
    fitting       prunes it for the route's real window; `refit` tries again after an overflow
    attempt       sends it and waits for the first output, for as long as `patience` allows
    reply         passes the reply on to a `recipient`
    record        writes the attempt to the ledger, the route's health and the event feed
    accounting    works out what it cost and saved
    refusal       tells the client why no route answered
    trial         limits and marks the requests of a run of `tokenweir ab`
    floor         gives notice of a model that may train on prompts

This package waits, sends and records. What to do is decided in `routing`, `pruning` and `guards`, which get
`RequestFacts` and never an `Incoming`. It may use `proxy.state`, `proxy.upstream` and `proxy.http`, and it
changes a session only through `proxy.state.sessions`.
"""
