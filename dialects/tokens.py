"""A token estimate that needs no tokenizer. Reported usage corrects it where it matters."""

import string

CHARACTERS_PER_TOKEN = 4
IMAGE_TOKENS = 1200  # providers scale images down, so their bytes say little
FRAME_TOKENS = 6  # role, id and separators around a part


def text_tokens(text: str) -> int:
    """The estimated tokens of a text."""
    tokens = len(text) // CHARACTERS_PER_TOKEN
    if text.isascii():
        return tokens
    # Each further UTF-8 byte adds a third of a token, which brings a CJK character near one.
    wide_bytes = len(text.encode(errors="surrogatepass")) - len(text)
    return tokens + wide_bytes // 3


def media_tokens(url: str) -> int:
    """The estimated tokens of an image or a file."""
    if url.startswith("data:image/"):
        return IMAGE_TOKENS
    return max(IMAGE_TOKENS, len(url) // 400)


def _classes(**members: str) -> bytes:
    """A table for `bytes.translate` that turns each character into the name of its class, and the rest into spaces."""
    table = bytearray(b" " * 256)
    for name, characters in members.items():
        for character in characters:
            table[ord(character)] = ord(name)
    return bytes(table)


_BEYOND_ASCII = "".join(map(chr, range(128, 256)))
_KINDS = _classes(
    a=string.ascii_lowercase, A=string.ascii_uppercase, d=string.digits, p=string.punctuation, n="\n", w=_BEYOND_ASCII
)
_LETTERS = _classes(a=string.ascii_letters)
_ODDITIES = _classes(r="jkqvxz", t="\t\r")  # letters that are rare in English are a sign of words that get split
# For each table, the tokens of each occurrence of a pattern in the translated text. See docs/context-window.md.
_WEIGHTS = {
    _KINDS: {b"d": 1, b" d": 0.7, b"p": 0.7, b"n": 1, b"w": 0.65, b"A": 0.2, b"aA": 1.3},
    _LETTERS: {b" a": 0.9, b"a" * 8: 0.5, b"a" * 12: 4},  # a word, a long one, and a run too long to be one
    _ODDITIES: {b"r": 2, b"t": 0.3},
}
_RULES = (b"--------", b"========")  # lines of these are far cheaper than other punctuation


def careful_tokens(text: str) -> int:
    """A slower estimate, which holds for hashes, numbers and encoded data too: they take up to a token a character."""
    encoded = b" " + text.encode(errors="surrogatepass")
    for rule in _RULES:
        encoded = encoded.replace(rule, b"-")
    tokens = 0.0
    for table, weights in _WEIGHTS.items():
        classes = encoded.translate(table)
        tokens += sum(weight * classes.count(pattern) for pattern, weight in weights.items())
    return int(tokens)
