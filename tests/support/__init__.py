"""What the tests stand on: a scripted provider, the proxy as a process, request builders, the real OpenCode."""
