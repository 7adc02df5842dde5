"""Cuts a command line into the texts that OpenCode matches against its rules."""

from tree_sitter import Node

from ..guards.shell.syntax import commands_in, last_command, parse, text_of

_CHANGES_FOLDER = ("cd", "chdir", "pushd", "popd")  # checked as folders, not as commands


def checked_commands(line: str, version: int) -> list[str]:
    """Every command of the line, those in substitutions too, each with the redirections that this version sees."""
    texts: list[str] = []
    for command in commands_in(parse(line)):
        if text_of(command.child_by_field_name("name")) in _CHANGES_FOLDER:
            continue
        if version == 1:
            texts.append(_with_own_redirections(command))
        else:
            texts.append(" ".join([text_of(command), *_all_redirections(command)]))
    return texts


def _with_own_redirections(command: Node) -> str:
    """Version 1 misses a redirection that the grammar hangs on a whole list, pipeline or group."""
    if command.parent and command.parent.type == "redirected_statement":
        return text_of(command.parent).strip()
    return text_of(command).strip()


def _all_redirections(command: Node) -> list[str]:
    texts: list[str] = []
    inner = command
    while inner.parent:
        outer = inner.parent
        if outer.type == "redirected_statement" and inner == outer.child_by_field_name("body"):
            target = last_command(inner)
            if target.start_byte <= command.start_byte:
                texts += map(text_of, outer.children_by_field_name("redirect"))
        inner = outer
    return texts
