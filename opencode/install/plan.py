"""What `setup` and `setup --undo` would change, worked out in full before anything is written."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...config.jsonc import read_text, value_of
from ...config.paths import portable_name
from ...config.schema import merged
from ...config.settings import Settings
from ...core.errors import ConfigError
from ...core.jsonio import Json, as_object
from ...profiles.data_files import presets
from ...profiles.registry import Registry
from ..wiring import files, installation
from ..wiring.addresses import (
    PLUGIN_NAME,
    base_url,
    forgotten_providers,
    lost_record_advice,
    points_at_proxy,
    provider_ids,
)
from ..wiring.logins import still_direct
from ..wiring.plan import PLUGIN_FOLDER, Wiring, plan_wiring, token_reference
from ..wiring.unroutable import overridden_variables
from .edits import PLUGINS, Draft
from .record import Edit, EditedFile, Keys, Record, fingerprint, read_record


@dataclass
class FileChange:
    """One file to write or delete."""

    file: Path
    text: str | None  # None: delete it
    lines: dict[Keys, str] = field(default_factory=dict[Keys, str])  # what changes in a config file, key by key
    planned_from: str | None = None  # that config file's text

    def brief_lines(self) -> list[str]:
        """The changed lines, with one line for all the picker entries that a provider gains or loses."""
        groups: dict[str, dict[str, None]] = {}
        for path, line in self.lines.items():
            if path[2:3] == ("models",):
                groups.setdefault(f"{line[0]} {'.'.join(path[:3])}: ", {})[path[3]] = None
            else:
                groups[line] = {}
        return [start + ", ".join(models) for start, models in groups.items()]


@dataclass
class Plan:
    """The changes to make, the record to keep afterwards, and what to tell the user."""

    record: Record
    changes: list[FileChange]
    notes: list[str]
    routed: dict[str, str] = field(default_factory=dict[str, str])


def plugin_files() -> dict[Path, str]:
    """The plugin's files, by where they are to be copied.

    A copy beside OpenCode's config has the same relative path on every machine, and outlives the package's.
    """
    shipped = sorted(file for file in PLUGIN_FOLDER.iterdir() if file.is_file())
    texts = {file.name: read_text(file) for file in shipped}
    texts[installation.FILE_NAME] = installation.describe_installation()
    return {files.config_dir() / PLUGIN_NAME / name: text for name, text in texts.items()}


def plan_setup(registry: Registry, wanted_files: dict[Path, str]) -> Plan:
    """Plans the edits to OpenCode's global config, and the writing of `wanted_files`."""
    earlier = read_record()
    settings = registry.settings
    forgotten = forgotten_providers(settings)
    if forgotten:  # a new record would send them to their usual hosts
        raise ConfigError(lost_record_advice(forgotten))
    users_own = _without_our_edits(earlier)
    wiring = plan_wiring(registry, users_own, {}, earlier=provider_ids(files.read_merged(files.global_files())))
    upstreams = _still_needed(earlier, users_own, settings) | _replaced_addresses(wiring, users_own, settings)

    wanted = {_strongest_file(): dict(_settings_to_write(wiring, users_own))}
    options = _plugin_options(wiring, registry, upstreams)
    wanted.setdefault(_plugin_list_file(), {})[PLUGINS] = options
    wanted[_tui_file()] = {PLUGINS: {name: options[name] for name in ("origin", "token") if name in options}}
    drafts = {file: _draft(file, earlier) for file in dict.fromkeys([*_edited_files(earlier), *wanted])}
    changes: list[FileChange] = []
    for file, draft in drafts.items():
        changes += _edit(file, draft, wanted.get(file, {}))

    copies = _plan_copies(wanted_files, earlier)
    changes += copies.changes
    direct = still_direct(wiring.left_alone, settings)
    notes = [f"`{name}` does not go through tokenweir: {why}." for name, why in direct.items()]
    record = Record(
        origin=settings.origin,
        upstreams=upstreams,
        configs={portable_name(file): draft.record for file, draft in drafts.items() if draft.edits},
        files=copies.fingerprints,
        folders=sorted({*earlier.folders, *_missing_folders(changes)}),
        shell_rules=earlier.shell_rules,
    )
    return Plan(record, changes, notes + copies.notes, wiring.routed)


def _replaced_addresses(wiring: Wiring, users_own: Json, settings: Settings) -> dict[str, str]:
    """The user's own addresses that ours replace. The proxy must send to them in OpenCode's stead."""
    addresses = {name: base_url(users_own, name) for name in wiring.routed}
    return {name: url for name, url in addresses.items() if url and not points_at_proxy(url, settings)}


@dataclass
class _Copies:
    fingerprints: dict[str, str]
    changes: list[FileChange]
    notes: list[str]


def _plan_copies(wanted_files: dict[Path, str], earlier: Record) -> _Copies:
    """Plans the files that are written whole. One that the user has changed stays."""
    copies = _Copies(dict(earlier.files), [], [])
    for file, text in wanted_files.items():
        present = text_if_present(file)
        name = portable_name(file)
        if present is None or fingerprint(present) == earlier.files.get(name):
            copies.fingerprints[name] = fingerprint(text)
            if present != text:
                copies.changes.append(FileChange(file, text))
        elif present != text:
            copies.notes.append(f"{file} holds your own changes, so it stays. Delete it to get tokenweir's.")
    return copies


def _missing_folders(changes: list[FileChange]) -> list[str]:
    return [portable_name(folder) for change in changes for folder in change.file.parents if not folder.exists()]


def text_if_present(file: Path) -> str | None:
    """The file's text, or None if there is no such file."""
    if not file.exists():
        return None
    return read_text(file)


def plan_undo(settings: Settings) -> Plan:
    """Plans taking back what the record lists. Whatever the user has changed since then stays."""
    earlier = read_record()
    changes: list[FileChange] = []
    notes: list[str] = []
    for file in _edited_files(earlier):
        draft = _draft(file, earlier)
        changes += _edit(file, draft, {})
        notes += [f"{file}: you changed {'.'.join(path)}, so it stays." for path in draft.changed_by_hand]
    for name, written in earlier.files.items():
        file = Path(name).expanduser()
        if not file.exists():
            continue
        if fingerprint(read_text(file)) == written:
            changes.append(FileChange(file, None))
        else:
            notes.append(f"{file} holds your own changes, so it stays.")
    upstreams = _still_needed(earlier, _without_our_edits(earlier), settings)
    if upstreams:
        return Plan(Record(origin=earlier.origin, upstreams=upstreams), changes, notes)
    return Plan(Record(), changes, notes)


def _plugin_options(wiring: Wiring, registry: Registry, upstreams: dict[str, str]) -> Json:
    options: Json = {
        "origin": registry.settings.origin,
        "autoProvider": wiring.auto_provider,
        "addressVariables": overridden_variables(wiring.routed, registry),
        # For a provider that it has never heard of, a proxy has no usual host to turn to.
        "gateways": [name for name in upstreams if name in registry.catalog.providers or name in presets()],
    }
    if not registry.settings.token:  # the plugin finds that one in TOKENWEIR_TOKEN
        options["token"] = token_reference(registry.settings)
    return {name: value for name, value in options.items() if value}


def _strongest_file() -> Path:
    _legacy, plain, commented = files.global_files()
    if commented.exists():
        return commented
    return plain


def _tui_file() -> Path:
    """Where OpenCode 1's terminal finds the sidebar. It adds this file's plugins to those of tui.json.

    Making tui.json would stop OpenCode 1 from moving an old theme there, and OpenCode 2 would copy our entry from it.
    """
    _plain, commented = files.tui_files()
    return commented


def _plugin_list_file() -> Path:
    """In OpenCode 1, a list in a stronger global file would hide the user's."""
    with_list = (file for file in reversed(files.global_files()) if PLUGINS[0] in files.read_merged([file]))
    return next(with_list, _strongest_file())


def _edited_files(record: Record) -> list[Path]:
    """With the other global files, since opencode.json may have been renamed to .jsonc."""
    recorded = [Path(name).expanduser() for name in record.configs]
    return [file for file in dict.fromkeys([*recorded, *files.global_files()]) if file.exists()]


def _draft(file: Path, record: Record) -> Draft:
    text = text_if_present(file)
    if not isinstance(value_of(text or "", file), dict):
        raise ConfigError(f"{file}: should hold one object, in braces")
    renamed = (
        edits
        for name, edits in record.configs.items()
        if (old := Path(name).expanduser()).with_suffix("") == file.with_suffix("") and not old.exists()
    )
    return Draft(text, record.configs.get(portable_name(file)) or next(renamed, EditedFile()))


def _without_our_edits(record: Record) -> Json:
    config: Json = {}
    for file in files.global_files():
        draft = _draft(file, record)
        draft.take_back(list(draft.edits))
        config = merged(config, as_object(value_of(draft.text or "", file)))
    return config


def _settings_to_write(wiring: Wiring, users_own: Json) -> Iterator[tuple[Keys, object]]:
    """Only a baseURL replaces a value of the user's. A model goes in key by key, so that the user can add to it."""
    for path, value in wiring.changes:
        for keys, setting in [((*path, key), part) for key, part in as_object(value).items()] or [(path, value)]:
            present: object = users_own
            for key in keys:
                present = as_object(present).get(key)
            if present is None or (keys[-1] == "baseURL" and present != setting):
                yield keys, setting


def _still_needed(record: Record, config: Json, settings: Settings) -> dict[str, str]:
    """Forgetting where such a provider leads would send its key to the usual host."""
    return {name: url for name, url in record.upstreams.items() if points_at_proxy(base_url(config, name), settings)}


def _edit(file: Path, draft: Draft, wanted: dict[Keys, object]) -> list[FileChange]:
    before = dict(draft.edits)
    stale = [path for path in before if path not in wanted]
    draft.take_back(stale)
    try:
        for path, value in wanted.items():
            draft.set(path, value)
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from None
    lines = {path: _removal(before[path]) for path in stale}
    lines |= {path: _addition(edit, path in before) for path, edit in draft.edits.items() if before.get(path) != edit}
    if draft.text != draft.original:
        return [FileChange(file, draft.text, lines, draft.original)]
    return []


def _removal(edit: Edit) -> str:
    key = f"plugin: {PLUGIN_NAME}" if edit.path == PLUGINS else ".".join(edit.path)
    if edit.replaced:
        return f"~ {key} = {edit.replaced}"
    return f"- {key}"


def _addition(edit: Edit, again: bool) -> str:
    value = [PLUGIN_NAME, edit.value] if edit.path == PLUGINS else edit.value
    line = f"{'.'.join(edit.path)}{':' if edit.path == PLUGINS else ' ='} {json.dumps(value)}"
    if edit.replaced:
        return f"~ {line}  (was {edit.replaced})"
    return f"{'~' if again else '+'} {line}"
