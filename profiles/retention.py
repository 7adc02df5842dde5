"""Retention classes: their order, and which one a model has."""

from collections.abc import Callable
from pathlib import Path

from ..config.file_names import as_named, check_name
from ..config.files import read_yaml
from ..config.paths import PACKAGE
from ..config.schema import Retention, validated
from ..config.shipped import read_shipped
from ..core.errors import ConfigError
from ..core.jsonio import as_list
from .patterns import matches
from .providers import Provider
from .schema import Terms

STRICTNESS: dict[Retention, int] = {"local": 3, "zero-retention": 2, "retained": 1, "may-train": 0, "unknown": 0}
_FILE_NAME = "retention.yml"


def retention_file(folder: Path) -> Path:
    return as_named(folder / _FILE_NAME)


def read_terms(path: Path, read: Callable[[Path], object] = read_yaml) -> list[Terms]:
    """The entries of one retention.yml."""
    entries = read(path)
    if entries and not as_list(entries):
        raise ConfigError(f"{path}: should be a list, such as `- {{provider: groq, class: retained}}`")
    return [validated(Terms, entry, str(path), (f"entry {n}",)) for n, entry in enumerate(as_list(entries), 1)]


class RetentionTable:
    """The entries of every retention.yml: the user's, and the shipped one."""

    def __init__(self, folders: list[Path]) -> None:
        for folder in folders:
            check_name(folder / _FILE_NAME)
        files = [retention_file(folder) for folder in reversed(folders)]
        own = [(file, terms) for file in files if file.exists() for terms in read_terms(file)]
        self._own = [terms for _, terms in own]
        # To be checked: a mistyped provider would leave a stricter class unapplied.
        self.providers_named = [(file, terms.provider) for file, terms in own]
        self._shipped = read_terms(PACKAGE / _FILE_NAME, read_shipped)

    def terms(self, provider: Provider, model: str, paid: bool) -> Terms:
        """What the provider may do with a prompt to this model. The user's word outranks the shipped table."""
        users = _first_fitting(self._own, provider.id, model, paid)
        if users:
            return users
        if provider.user_settings.retention:
            return Terms(provider=provider.id, retention=provider.user_settings.retention, source="your config")
        if provider.is_login:  # a plan's terms are not those of its vendor's API
            plans = _first_fitting(self._shipped, provider.id, model, paid)
            return plans or Terms(provider=provider.id, retention="unknown")
        shipped = _first_fitting(self._shipped, provider.kind, model, paid)
        if shipped and _hold_for(shipped, provider):
            return shipped
        return Terms(provider=provider.id, retention="unknown")


def _first_fitting(entries: list[Terms], provider: str, model: str, paid: bool) -> Terms | None:
    for terms in entries:
        if terms.provider == provider and matches(model, terms.models) and (paid or not terms.paid_only):
            return terms
    return None


def _hold_for(shipped: Terms, provider: Provider) -> bool:
    """Whether the shipped terms of a kind of provider hold for this one."""
    if shipped.retention == "local":
        return provider.on_private_network  # local software at a public address is not local
    return provider.kind == provider.id  # a look-alike does not share a company's terms
