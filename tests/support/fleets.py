"""Configs of several scripted providers."""

GLM, DEEPSEEK = "glm-5.3-flash-free", "deepseek-v4.1-flash-free"


def chain_of(*providers, each=(), **settings):
    """Profiles `a`, `b`, ... on providers `pa`, `pb`, ..., where `a` falls back through the rest.

    `each` holds further profile fields, in the same order; their `host` entry goes to the provider.
    """
    names = "abcdefgh"[: len(providers)]
    extras = [dict(extra) for extra in each] + [{} for _ in names[len(each) :]]
    hosts = {f"p{n}": {"base_url": p.url} | e.pop("host", {}) for n, p, e in zip(names, providers, extras, strict=True)}
    profiles = {
        name: {"provider": f"p{name}", "model": name, "retention": "zero-retention"} | extra
        for name, extra in zip(names, extras, strict=True)
    }
    profiles["a"].setdefault("fallback", list(names[1:]))
    return {"providers": hosts, "profiles": profiles, "default_provider": "pa"} | settings


def answered_by(response):
    assert response.status_code == 200, response.text
    return response.headers["x-tokenweir-profile"]


def route_in(status, profile):
    return next(route for route in status["routes"] if route["profile"] == profile)


def models_asked(provider):
    return [received.model for received in provider.requests if received.dialect]
