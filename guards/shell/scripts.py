"""What a shell or an interpreter is given to execute."""

import re
from dataclasses import dataclass, field
from itertools import dropwhile

from tree_sitter import Node

from .expansion import output_of, values_of
from .run import Run
from .scope import Scope
from .syntax import substitutions_in, text_of

_SHELLS = ("sh", "bash", "zsh", "dash", "ash", "ksh", "fish", "su", "eval", "source", ".")
_SHELL_OPTION_WITH_VALUE = re.compile(r"[-+][a-z]*[oO]|--rcfile|--init-file")
_INTERPRETER = re.compile(r"(python|pypy|node|nodejs|perl|ruby|php|lua|pwsh)[\d.]*")
# The program is the option's value, or a module, so standard input is only data.
_GIVES_PROGRAM = re.compile(r"-[A-Za-z0-9]*[ceE]|-[cemprR].*|--(eval|print|check|version|help)\b.*", re.DOTALL)
# Options that only set an interpreter up. Some are spelt like another interpreter's way to give a program.
_SETUP_OPTIONS = {
    "python": re.compile(r"-[BbEIOPqSsu]*(?P<takes_value>[WX])?|-[WX].+"),
    "node": re.compile(r"(?P<takes_value>-r|--require|--import|--input-type|--loader)"),
    "perl": re.compile(r"(?P<takes_value>-I)|-[IMm].+"),
    "ruby": re.compile(r"(?P<takes_value>-[CEIr])|-[CEIr].+"),
    "php": re.compile(r"(?P<takes_value>-[cd])"),
}
_STANDARD_INPUT = ("-", "/dev/stdin")


@dataclass(frozen=True, slots=True)
class Script:
    """The code that one command executes."""

    text: str = ""  # as far as it is known, and is shell code
    arguments: list[str] = field(default_factory=list[str])  # from $0 on
    producers: list[Node] = field(default_factory=list[Node])  # the commands whose output it is


def script_of(run: Run, command: Node, redirects: list[Node], piped: list[Node], scope: Scope) -> Script:
    if run.program in _SHELLS:
        return _script_of_shell(run, command, redirects, piped, scope)
    if _INTERPRETER.fullmatch(run.program):
        return Script(producers=_producers_for_interpreter(run, command, redirects, piped))
    if run.program == "trap":
        return Script("".join(run.operands[:1]))
    if run.words[:3] == ["git", "submodule", "foreach"]:
        return Script(" ".join(dropwhile(lambda word: word.startswith("-"), run.words[3:])))
    if run.words[:2] == ["uv", "run"] and run.words[-1] in _STANDARD_INPUT:
        return Script(producers=piped)
    return Script()


def _first_operand(words: list[str]) -> int:
    """The position of the first word after a shell's name and options."""
    first = 1
    while first < len(words) and words[first].startswith(("-", "+")):
        first += 2 if _SHELL_OPTION_WITH_VALUE.fullmatch(words[first]) else 1
    return first


def _script_of_shell(shell: Run, command: Node, redirects: list[Node], piped: list[Node], scope: Scope) -> Script:
    if shell.program == "su":
        return Script("".join(shell.values_of("-c")))
    first = _first_operand(shell.words)
    options = Run(shell.words[:first])
    operands = shell.words[first:]
    if options.has("-n"):  # only checks the syntax
        return Script()
    if shell.program == "eval":
        text = " ".join(operands)
        return Script(text, producers=_producers_of(text, command))
    if options.has("-c") and operands:
        return Script(operands[0], operands[1:], _producers_of(operands[0], command))
    if options.has("-s") or not operands or operands[0] in _STANDARD_INPUT:
        return Script(_fed_text([*redirects, *piped], scope), producers=[*piped, *substitutions_in(redirects)])
    return Script(producers=_producers_of(operands[0], command))


def _producers_for_interpreter(run: Run, command: Node, redirects: list[Node], piped: list[Node]) -> list[Node]:
    words = _without_setup(run)
    for position, word in enumerate(words):
        if word in _STANDARD_INPUT or word == "--":
            break
        if _GIVES_PROGRAM.fullmatch(word):
            return _producers_of("".join(words[position + 1 : position + 2]), command)
        if not word.startswith("-"):
            return _producers_of(word, command)
    if any(redirect.type in ("heredoc_redirect", "herestring_redirect") for redirect in redirects):
        piped = []
    return [*piped, *substitutions_in([node for node in redirects if node.type != "heredoc_redirect"])]


def _without_setup(interpreter: Run) -> list[str]:
    """Its arguments, less the options that only set it up, and their values."""
    setup = next((options for name, options in _SETUP_OPTIONS.items() if interpreter.program.startswith(name)), None)
    kept: list[str] = []
    words = iter(interpreter.words[1:])
    for word in words:
        option = setup.fullmatch(word) if setup and word not in _STANDARD_INPUT else None
        if option is None:
            kept.append(word)
        elif option["takes_value"]:
            next(words, None)
    return kept


def _producers_of(word: str, command: Node) -> list[Node]:
    """The substitution that a word begins with, if it does."""
    given = substitutions_in(command.children_by_field_name("argument"))
    return [node for node in given if word.startswith(text_of(node))]


def _fed_text(sources: list[Node], scope: Scope) -> str:
    """Here-documents, here-strings and what is echoed."""
    texts: list[str] = []
    for source in sources:
        texts += [text_of(child) for child in source.named_children if child.type == "heredoc_body"]
        if source.type == "herestring_redirect" and source.named_children:
            texts += values_of(source.named_children[-1], scope)
        elif source.type == "command":
            texts.append(" ".join(output_of([source], scope) or []))
    return "\n".join(texts)
