"""The JSON copy of the YAML files that come with the package."""

from fnmatch import fnmatchcase
from itertools import product

from tokenweir.config.shipped import COPY, fresh_copy, read_shipped
from tokenweir.profiles.patterns import matches


def test_the_copy_is_up_to_date():
    assert COPY.read_text(encoding="utf-8") == fresh_copy(), "run `python -m tokenweir.config.shipped`"


def test_a_file_that_differs_from_the_copy_is_read_itself(tmp_path):
    file = tmp_path / "retention.yml"
    file.write_text("- {provider: new, date: 2030-01-02}")
    assert read_shipped(file) == [{"provider": "new", "date": "2030-01-02"}]


def test_patterns_match_as_the_shells_do():
    texts = ["", "a", "ab", "Ba", "a*b", "[a]"]
    patterns = ["".join(pieces) for pieces in product(["a", "B", "*", "?", "[ab]", "[*]", ""], repeat=3)]
    pairs = list(product(texts, patterns))
    expected = [fnmatchcase(text.lower(), pattern.lower()) for text, pattern in pairs]
    assert [matches(text, [pattern]) for text, pattern in pairs] == expected
