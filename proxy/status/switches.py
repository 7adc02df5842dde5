"""What the plugin may know of the settings: which of its features are on. Never a command or a path."""

from ...config.settings import Settings
from ...core.jsonio import Json


def switches(settings: Settings) -> Json:
    jobs = settings.jobs
    hooks = dict.fromkeys(settings.hooks.moments, True)
    return {"tools": jobs.tools, "resume": jobs.resume, "review": jobs.review, "hooks": hooks}
