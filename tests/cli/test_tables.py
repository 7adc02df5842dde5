"""How tables are laid out."""

import sys

from tokenweir.cli.output import print_table


def test_columns_line_up_whatever_the_width_of_their_letters(capsys):
    print_table(["Name", "Count"], [["模型", 5], ["a\x1b", 1200]], right=["Count"])
    assert capsys.readouterr().out.splitlines() == ["Name   Count", "─" * 12, "模型       5", "a\\x1b   1200"]


def test_a_narrow_terminal_wraps_prose_and_keeps_names_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(["Model", "Why"], [["a-long-name", "new and quick"]])
    assert capsys.readouterr().out.splitlines()[2:] == ["a-long-name  new and", "             quick"]
