"""Using a proxy from another process.

- `running` asks the proxy that is already there.
- `lease` keeps a proxy at hand, and starts one if need be. `on_demand` starts one for the plugin.
- `routed` prepares an OpenCode that talks through that proxy, and `summary` says what its run came to.
- `checks` runs all of `doctor`'s checks, among them those of the running proxy.

It reaches the proxy over HTTP alone, and never imports `proxy`. It prints nothing, so that any program can use it.
"""
