"""What a shell would run for a command line: each program with its arguments, unquoted and unwrapped."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .places import UNKNOWN_FOLDER, Places

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish"})
# Bounds far above real use, so that a degenerate command costs little to judge.
DEEPEST_SHELL = FARTHEST_INPUT = 8
LONGEST_VALUE = MOST_REMEMBERED = 256
MOST_NODES, BYTES_PER_NODE = 50_000, 100  # read in all; nested text is read again at each level
# Programs that run the rest of their arguments, with their options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-iu", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"),
    "doas": ("-u", "-C"),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "nice": ("-n",),
    "timeout": ("-k", "-s"),
    "xargs": ("-I", "-n", "-P", "-d", "-L", "-a"),
    "stdbuf": ("-i", "-o", "-e"),
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "time", "setsid"), ()),
}
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_OWN_SCOPE = ("subshell", "command_substitution", "process_substitution")
_READ_AS_TEXT = ("command", "file_redirect", "variable_assignment", "for_statement")
_SHARES_INPUT = ("list", "subshell", "compound_statement", "redirected_statement")
_ASSIGNMENT = re.compile(r"\w+=")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?\?[^}$]*)?\}")
_SHELL_OPTION_WITH_VALUE = re.compile(r"[-+][a-z]*[oO]")


class TooIntricateError(Exception):
    pass


@dataclass(slots=True)
class _Budget:
    nodes: int = MOST_NODES

    def spend(self, nodes: int, size: int = 0) -> None:
        self.nodes -= nodes + size // BYTES_PER_NODE
        if self.nodes < 0:
            raise TooIntricateError


@dataclass(slots=True)
class Run:
    words: list[str]  # the program first, without its folder
    source: str  # as written, with its whole pipeline
    folder: str
    writes: list[str] = field(default_factory=list[str])  # targets of redirections
    script_from: list[str] = field(default_factory=list[str])  # programs whose output it executes

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def operands(self) -> list[str]:
        return self.operands_besides()

    def operands_besides(self, *with_value: str) -> list[str]:
        """Without the values of these options."""
        pairs = zip(self.words, self.words[1:], strict=False)
        return [word for before, word in pairs if not word.startswith("-") and before not in with_value]

    def values_of(self, *options: str) -> list[str]:
        return [word for before, word in zip(self.words, self.words[1:], strict=False) if before in options]

    def has(self, *options: str) -> bool:
        """Short options may be bundled, as in -rf."""
        given = self.words[1 : self.words.index("--") if "--" in self.words else None]
        letters = "".join(word[1:] for word in given if re.fullmatch(r"-[A-Za-z]+", word))
        return any(option in given or (len(option) == 2 and option[1] in letters) for option in options)


@dataclass(slots=True)
class _Scope:
    """What earlier commands leave for later ones. A subshell gets a copy."""

    places: Places
    folder: str
    budget: _Budget = field(default_factory=_Budget)  # shared by the copies
    variables: dict[str, str] = field(default_factory=dict[str, str])
    last_folder: str = UNKNOWN_FOLDER
    pushed_from: tuple[str, ...] = ()

    def expand(self, word: str) -> str:
        return _VARIABLE.sub(lambda found: self.variables.get(found[1] or found[2]) or found[0], word)

    def assign(self, name: Node | None, value: str) -> None:
        if name and len(self.variables) < MOST_REMEMBERED:
            value = self.expand(value)
            self.variables = self.variables | {_text(name): value if len(value) <= LONGEST_VALUE else ""}

    def move(self, run: Run) -> None:
        if run.program == "popd":
            target, self.pushed_from = (*self.pushed_from, UNKNOWN_FOLDER)[0], self.pushed_from[1:]
        else:
            target = self.last_folder if "-" in run.words else (run.operands or ["~"])[0]
            self.pushed_from = (self.folder,) * (run.program == "pushd") + self.pushed_from[:MOST_REMEMBERED]
        self.last_folder, self.folder = self.folder, self.places.resolve(target, self.folder)


class _Visit(NamedTuple):
    """A node with its surroundings, which tree-sitter could find only by a walk from the root."""

    node: Node
    parent: Node
    scope: _Scope
    pipeline: str
    piped: list[Node]  # what feeds its standard input, nearest first


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def runs_of(command: str, places: Places, folder: str) -> list[Run]:
    return _runs_of_script(command, _Scope(places, folder), 0)


def _runs_of_script(script: str, outer: _Scope, depth: int) -> list[Run]:
    runs: list[Run] = []
    redirects: dict[Node, list[Node]] = {}
    root = _parser().parse(script.encode(errors="replace")).root_node
    outer.budget.spend(root.descendant_count, len(script))
    pending = [_Visit(root, root, replace(outer), "", [])]  # iterative: nesting is the model's
    while pending:
        node, parent, scope, pipeline, piped = visit = pending.pop()
        children = node.named_children
        if node.type in _READ_AS_TEXT:
            whole = parent if node.type == "file_redirect" else node
            scope.budget.spend(0, whole.end_byte - whole.start_byte)
        if node.type == "command":
            own = [*node.children_by_field_name("redirect"), *redirects.get(node, ())]
            runs += _runs_of_command(visit, own, depth)
            # An assignment before a command does not outlast it.
            children = [n for c in children for n in (c.named_children if c.type == "variable_assignment" else [c])]
        elif node.type == "redirected_statement":
            redirects[_last_command(children[0])] = children[1:]
        elif node.type == "file_redirect" and (target := _written_by(node)):
            runs.append(Run([], _text(parent), scope.folder, writes=[scope.expand(target)]))
        elif node.type == "variable_assignment":
            scope.assign(node.child_by_field_name("name"), _value_of(node))
        elif node.type == "for_statement":  # one of its values stands for all, and one file for a pattern
            scope.assign(node.child_by_field_name("variable"), _value_of(node).replace("*", "file"))
        scope = replace(scope) if node.type in _OWN_SCOPE else scope
        pipeline = pipeline or (_text(node) if node.type == "pipeline" else "")
        inputs = _inputs_of(children, node, piped)
        pending += [_Visit(child, node, scope, pipeline, fed) for child, fed in zip(children, inputs, strict=True)][
            ::-1
        ]
    return runs


def _runs_of_command(visit: _Visit, redirects: list[Node], depth: int) -> list[Run]:
    node, scope = visit.node, visit.scope
    words, moves = _unwrapped([scope.expand(word) for word in _words_of(node, redirects)])
    run = Run(words, visit.pipeline or _text(node), scope.folder)
    for folder in moves:
        run.folder = scope.places.resolve(folder, run.folder)
    if run.program in ("cd", "pushd", "popd"):
        scope.move(run)
    if run.program not in (*SHELLS, "eval", "source", "."):
        return [run]
    script, feeders = _script_of(run, node, redirects, visit.piped)
    scope.budget.spend(sum(feeder.descendant_count for feeder in feeders))
    fed_by = (_unwrapped(_words_of(command, []))[0] for feeder in feeders for command in _commands_in(feeder))
    run.script_from = [words[0] for words in fed_by if words]
    inner = replace(scope, folder=run.folder)
    return [run, *(_runs_of_script(script, inner, depth + 1) if script and depth < DEEPEST_SHELL else ())]


def _script_of(shell: Run, node: Node, redirects: list[Node], piped: list[Node]) -> tuple[str, list[Node]]:
    """What a shell is given to execute: the text that is known, and the commands that produce the rest."""
    first = 1
    while first < len(shell.words) and shell.words[first].startswith(("-", "+")):
        first += 2 if _SHELL_OPTION_WITH_VALUE.fullmatch(shell.words[first]) else 1
    options, operands = replace(shell, words=shell.words[:first]), shell.words[first:]
    if options.has("-n"):  # only checks the syntax
        return "", []
    if shell.program == "eval" or options.has("-c"):
        script = " ".join(operands if shell.program == "eval" else operands[:1])
        return script, _substitutions(node.children_by_field_name("argument")) if script.startswith(("$(", "`")) else []
    if options.has("-s") or operands[:1] in ([], ["/dev/stdin"]):
        return _fed_text([*redirects, *piped]), [*piped, *_substitutions(redirects)]
    return "", [given for given in _substitutions(node.named_children) if _text(given) == operands[0]]


def _substitutions(nodes: list[Node]) -> list[Node]:
    return [inner for node in nodes for inner in (node, *node.named_children) if inner.type in _OWN_SCOPE]


def _fed_text(sources: list[Node]) -> str:
    """Here-documents, here-strings and what is echoed."""
    texts: list[str] = []
    for source in sources:
        texts += [_text(child) for child in source.named_children if child.type == "heredoc_body"]
        if source.type == "herestring_redirect":
            texts += map(_unquoted, source.named_children[-1:])
        elif source.type == "command" and (words := _words_of(source, []))[:1] in (["echo"], ["printf"]):
            texts.append(" ".join(words[1:]))
    return "\n".join(texts)


def _inputs_of(children: list[Node], parent: Node, piped: list[Node]) -> list[list[Node]]:
    if parent.type == "pipeline":
        return [children[max(0, at - FARTHEST_INPUT) : at][::-1] or piped for at in range(len(children))]
    if parent.type == "heredoc_redirect":  # in `cat <<EOF | sh`, the grammar puts the pipe inside the here-document
        return [[parent] if child.type == "pipeline" else [] for child in children]
    return [piped if parent.type in _SHARES_INPUT else []] * len(children)


def _last_command(node: Node) -> Node:
    """The grammar hangs the redirections of `a && b > file` on the whole list."""
    while node.type in ("list", "pipeline") and node.named_children:
        node = node.named_children[-1]
    return node


def _commands_in(node: Node) -> list[Node]:
    found = [node]
    for member in found:
        found += member.named_children
    return [member for member in found if member.type == "command"]


def _written_by(redirect: Node) -> str | None:
    target = redirect.child_by_field_name("destination")
    operator = "".join(child.type for child in redirect.children if not child.is_named)
    is_file = target and ">" in operator and target.type not in ("number", "process_substitution")
    return _unquoted(target) if target and is_file else None


def _value_of(node: Node) -> str:
    return _unquoted(value) if (value := node.child_by_field_name("value")) else ""


def _words_of(command: Node, redirects: list[Node]) -> list[str]:
    # The grammar takes the arguments that follow a redirection for more of its targets.
    late = [word for redirect in redirects for word in redirect.children_by_field_name("destination")[1:]]
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument"), *late]
    return [_unquoted(node) for node in nodes]


def _unwrapped(words: list[str]) -> tuple[list[str], list[str]]:
    """The program and its arguments, and the folders that `env -C` or `git -C` move it to."""
    start = 0
    while start < len(words) and (wrapper := posixpath.basename(words[start])) in _WRAPPERS:
        if wrapper == "command" and words[start + 1 : start + 2] in (["-v"], ["-V"]):
            break
        start = _after_options(words, start + 1, _WRAPPERS[wrapper]) + (wrapper == "timeout")
    if start >= len(words):
        return [], []
    program = posixpath.basename(words[start]).removesuffix(".exe") or words[start]
    rest = _after_options(words, start + 1, _GIT_OPTIONS_WITH_VALUE) if program == "git" else start + 1
    return [program, *words[rest:]], [words[at] for at in range(1, min(rest, len(words))) if words[at - 1] == "-C"]


def _after_options(words: list[str], position: int, with_value: tuple[str, ...]) -> int:
    while position < len(words) and (words[position].startswith("-") or _ASSIGNMENT.match(words[position])):
        position += 2 if words[position] in with_value else 1
    return position


def _unquoted(node: Node) -> str:
    """Expansions stay as written."""
    text = _text(node)
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    if node.type == "word":
        return re.sub(r"\\(.)", r"\1", text)
    if node.type not in ("string", "raw_string", "ansi_c_string"):
        return text
    inner = text.removeprefix("$")[1:-1]
    inner = re.sub(r'\\(["\\$`])', r"\1", inner) if node.type == "string" else inner
    return f"./{inner}" if inner.startswith("~") else inner  # a quoted tilde is only a name


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
