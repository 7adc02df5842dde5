"""What a shell would run for a command line: each program with its arguments, unquoted and unwrapped."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish"})
DEEPEST_SHELL = 8
UNKNOWN_FOLDER = "/$unknown/a/b/c"
# Programs that run the rest of their arguments, with their options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"),
    "doas": ("-u", "-C"),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "nice": ("-n",),
    "timeout": ("-k", "-s"),
    "xargs": ("-I", "-n", "-P", "-d", "-L", "-a"),
    "stdbuf": ("-i", "-o", "-e"),
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "time", "setsid"), ()),
}
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_OWN_FOLDER = ("subshell", "command_substitution", "process_substitution")
_ASSIGNMENT = re.compile(r"\w+=")
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME(:?\?[^}]*)?\})(?=/|$)")
_HERE = re.compile(r"^(\$PWD|\$\{PWD\}|\$\(pwd\)|`pwd`)(?=/|$)")
_TOP = re.compile(r"^\$\(git rev-parse --show-toplevel\)")


@dataclass(frozen=True, slots=True)
class Places:
    home: str
    project: str
    start: str

    def resolve(self, word: str, folder: str) -> str:
        word = _TOP.sub(lambda _: self.project, _HERE.sub(".", _HOME.sub(lambda _: self.home, word)))
        if word.startswith(("$", "`")):
            return UNKNOWN_FOLDER
        return "/" + posixpath.normpath(posixpath.join(folder, word)).lstrip("/")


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
        return [word for word in self.words[1:] if not word.startswith("-")]

    def has(self, *options: str) -> bool:
        """Short options may be bundled, as in -rf."""
        given = self.words[1 : self.words.index("--") if "--" in self.words else None]
        letters = "".join(word[1:] for word in given if re.fullmatch(r"-[A-Za-z]+", word))
        return any(option in given or (len(option) == 2 and option[1] in letters) for option in options)


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def runs_of(command: str, places: Places, folder: str, depth: int = 0) -> list[Run]:
    runs: list[Run] = []
    # Each entry holds its folder in a list that is shared until a subshell begins. Iterative: nesting is the model's.
    pending = [(_parser().parse(command.encode(errors="replace")).root_node, [folder], "")]
    while pending:
        node, here, pipeline = pending.pop()
        if node.type == "command":
            runs += _runs_of_command(node, places, here, pipeline or _text(node), depth)
        elif node.type == "file_redirect" and (target := _written_by(node)):
            runs.append(Run([], _text(node.parent or node), here[0], writes=[target]))
        here = list(here) if node.type in _OWN_FOLDER else here
        pipeline = pipeline or (_text(node) if node.type == "pipeline" else "")
        pending += [(child, here, pipeline) for child in reversed(node.named_children)]
    return runs


def _runs_of_command(node: Node, places: Places, here: list[str], source: str, depth: int) -> list[Run]:
    run = Run(_words_of(node), source, here[0])
    if run.program in ("cd", "pushd"):
        here[0] = UNKNOWN_FOLDER if "-" in run.words else places.resolve((run.operands or ["~"])[0], here[0])
    script = ""
    if run.program in (*SHELLS, "eval", "source", "."):
        inline = run.program == "eval" or run.has("-c")
        reads_input = not inline and (run.has("-s") or not run.operands)
        script = " ".join(run.words[1:]) if run.program == "eval" else _inline_script(run) if inline else ""
        script = _fed_text(node) if reads_input else script
        substituted = [n for a in node.named_children[1:] for n in (a, *a.named_children) if n.type in _OWN_FOLDER]
        executes_them = (
            script.startswith(("$(", "`")) or reads_input or run.operands[:1] == [_text(n) for n in substituted[:1]]
        )
        feeders = [*(substituted if executes_them else ()), *(_piped_from(node) if reads_input else ())]
        run.script_from = [words[0] for feeder in feeders for c in _commands_in(feeder) if (words := _words_of(c))]
    return [run, *(runs_of(script, places, here[0], depth + 1) if script and depth < DEEPEST_SHELL else ())]


def _inline_script(run: Run) -> str:
    flag = next(at for at, word in enumerate(run.words) if re.fullmatch(r"-[A-Za-z]*c[A-Za-z]*", word))
    return next((word for word in run.words[flag + 1 :] if word != "--"), "")


def _fed_text(command: Node) -> str:
    """A here-document or here-string given to a shell, or what is echoed into it."""
    parent = command.parent
    redirects = [
        *command.named_children,
        *(parent.named_children if parent and parent.type == "redirected_statement" else ()),
    ]
    texts = [
        _text(c)
        for r in redirects
        if r.type == "heredoc_redirect"
        for c in r.named_children
        if c.type == "heredoc_body"
    ]
    texts += [
        _unquoted(r.named_children[-1]) for r in redirects if r.type == "herestring_redirect" and r.named_children
    ]
    echoed = (_words_of(feeder) for feeder in _piped_from(command) if feeder.type == "command")
    return "\n".join([*texts, *(" ".join(words[1:]) for words in echoed if words[:1] in (["echo"], ["printf"]))])


def _piped_from(command: Node) -> list[Node]:
    parent = command.parent
    if parent is None or parent.type != "pipeline":
        return []
    return [sibling for sibling in parent.named_children if sibling.start_byte < command.start_byte]


def _commands_in(node: Node) -> list[Node]:
    found = [node]
    for member in found:
        found += member.named_children
    return [member for member in found if member.type == "command"]


def _written_by(redirect: Node) -> str | None:
    target, operator = (
        redirect.child_by_field_name("destination"),
        "".join(c.type for c in redirect.children if not c.is_named),
    )
    return (
        _unquoted(target)
        if target and ">" in operator and target.type not in ("number", "process_substitution")
        else None
    )


def _words_of(command: Node) -> list[str]:
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    words = [_unquoted(node) for node in nodes]
    start = 0
    while start < len(words) and (wrapper := posixpath.basename(words[start])) in _WRAPPERS:
        if wrapper == "command" and words[start + 1 : start + 2] in (["-v"], ["-V"]):
            break
        start = _after_options(words, start + 1, _WRAPPERS[wrapper]) + (wrapper == "timeout")
    if start >= len(words):
        return []
    program = posixpath.basename(words[start]) or words[start]
    return [
        program,
        *words[_after_options(words, start + 1, _GIT_OPTIONS_WITH_VALUE) if program == "git" else start + 1 :],
    ]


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
