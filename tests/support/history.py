"""Small OpenCode databases and exports, in the shapes that each version writes."""

import itertools
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

_SCHEMAS = {
    1: """
        CREATE TABLE IF NOT EXISTS session (id text PRIMARY KEY, time_created integer);
        CREATE TABLE IF NOT EXISTS message (id text PRIMARY KEY, session_id text, time_created integer, data text);
        CREATE TABLE IF NOT EXISTS part (id text PRIMARY KEY, message_id text, data text);
        CREATE INDEX IF NOT EXISTS message_order ON message (session_id, time_created, id);
        CREATE INDEX IF NOT EXISTS part_order ON part (message_id, id);
    """,
    2: """
        CREATE TABLE IF NOT EXISTS session_v2 (id text PRIMARY KEY, time_created integer);
        CREATE TABLE IF NOT EXISTS session_message (
            id text PRIMARY KEY, session_id text, type text, seq integer, data text, UNIQUE (session_id, seq));
        CREATE TABLE IF NOT EXISTS session_part (
            message_id text, ordinal integer, type text, data text, PRIMARY KEY (message_id, ordinal));
    """,
}
START = 1_800_000_000_000


@dataclass
class Step:
    calls: list = field(default_factory=list)  # of (tool, arguments, output)
    text: str = ""
    reasoning: str = ""
    fresh: int = 0
    cached: int = 0
    model: str = "lab/coder"


@dataclass
class Compaction:
    summary: str
    succeeded: bool = True
    keeps_from: int | None = None  # an index into the session's entries; version 1 only


def write_database(path, version, sessions, created=START):
    """`sessions` maps ids to entries: a string from the user, a Step or a Compaction. Adds to an existing file."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SCHEMAS[version])

        def insert(table, *values):
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)

        for session, entries in sessions.items():
            insert("session" if version == 1 else "session_v2", session, created)
            for order, row in enumerate(_rows(version, session, entries)):
                if version == 2:
                    insert("session_message", row.pop("id"), session, row.pop("type"), order, json.dumps(row))
                    continue
                message_id = row["info"].pop("id")
                insert("message", message_id, session, row["info"]["time"]["created"], json.dumps(row["info"]))
                for number, part in enumerate(row["parts"]):
                    insert("part", f"{message_id}_{number:03}", message_id, json.dumps(part))
    return path


def write_export(path, version, entries, encoding="utf-8"):
    export = {"info": {"id": "ses", "time": {"created": START}}, "messages": list(_rows(version, "ses", entries))}
    path.write_text(json.dumps(export, indent=2), encoding)
    return path


def _rows(version, session, entries):
    shape = _version_1 if version == 1 else _version_2
    heads = ({"id": f"{session}_{n:05}", "time": {"created": START + 10 * n}} for n in itertools.count())
    for head, entry in zip(heads, entries, strict=False):
        yield from shape(head, entry, session)


def _said(step):
    return [{"type": "reasoning", "text": step.reasoning}, {"type": "text", "text": step.text}]


def _tokens(step):
    return {"tokens": {"input": step.fresh, "output": 3, "reasoning": 2, "cache": {"read": step.cached, "write": 0}}}


def _version_1(head, entry, session):
    if isinstance(entry, str):
        yield {"info": head | {"role": "user"}, "parts": [{"type": "text", "text": entry}]}
    elif isinstance(entry, Compaction):
        tail = {} if entry.keeps_from is None else {"tail_start_id": f"{session}_{entry.keeps_from:05}"}
        yield {"info": head | {"role": "user"}, "parts": [{"type": "compaction"} | tail]}
        info = {"id": head["id"] + "s", "time": {"created": head["time"]["created"] + 1}, "role": "assistant"}
        outcome = {"finish": "stop"} if entry.succeeded else {"finish": "error", "error": {"name": "APIError"}}
        yield {"info": info | outcome | {"summary": True}, "parts": [{"type": "text", "text": entry.summary}]}
    else:
        provider, model = entry.model.split("/", 1)
        info = {"role": "assistant", "providerID": provider, "modelID": model, "variant": "high"}
        calls = [
            {"type": "tool", "tool": tool, "callID": "c", "state": {"status": "completed", "input": i, "output": out}}
            for tool, i, out in entry.calls
        ]
        yield {"info": head | info | _tokens(entry), "parts": _said(entry) + calls}


def _version_2(head, entry, session):
    if isinstance(entry, str):
        yield head | {"type": "user", "text": entry}
    elif isinstance(entry, Compaction):
        status = "completed" if entry.succeeded else "failed"
        yield head | {"type": "compaction", "status": status, "summary": entry.summary}
    else:
        provider, model = entry.model.split("/", 1)
        content = _said(entry)
        for tool, arguments, output in entry.calls:
            state = {"status": "completed", "input": arguments, "content": [{"type": "text", "text": output}]}
            content.append({"type": "tool", "name": tool, "id": "c", "state": state})
        named = {"providerID": provider, "id": model, "variant": "high"}
        yield head | {"type": "assistant", "model": named, "content": content} | _tokens(entry)
