"""The proxy's own endpoints: /status, /metrics, /events, /healthz and /v1/models.

- `endpoints.py`: the routes.
- `models.py`: the shape of each JSON answer.
- `document.py`: builds the status, also for `tokenweir status` when no proxy runs.
- `route_state.py`: the one word for how a route stands.
- `jobs.py`: the names and outcomes of jobs, from the engine's summary.
- `sidebar.py`: the lines of the block in OpenCode's sidebar.
- `metrics.py`: the same figures for Prometheus.
- `assets.py` and `page/`: the status page.

They read `Services` and the ledger, and call no provider. Only /status/reset changes anything. No answer holds a
key, a prompt or an output.
"""
