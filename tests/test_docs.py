import re

import pytest
from ruamel.yaml import YAML

from tokenweir.config.paths import PACKAGE
from tokenweir.config.quirks import Quirks
from tokenweir.config.schema import Section
from tokenweir.config.settings import ProviderSettings, Settings
from tokenweir.profiles.schema import Profile

PAGES = [PACKAGE / "README.md", PACKAGE / "CONTRIBUTING.md", *sorted((PACKAGE / "docs").rglob("*.md"))]


def defaults(model, prefix=""):
    """By dotted key. A section that has a table of its own stands as one key."""
    found = {}
    for name, field in model.model_fields.items():
        has_own_table = model is not Settings and name in ("quirks", "timeouts")
        if isinstance(field.default, Section) and not has_own_table:
            found |= defaults(type(field.default), f"{prefix}{name}.")
        else:
            stated = not (field.is_required() or has_own_table)
            found[prefix + name] = (list(field.default) if field.default == () else field.default) if stated else ""
    return found


@pytest.mark.parametrize(
    ("heading", "model"),
    [("Settings", Settings), ("Providers", ProviderSettings), ("Profiles", Profile), ("Quirks", Quirks)],
)
def test_the_configuration_page_gives_every_key_with_its_true_default(heading, model):
    text = (PACKAGE / "docs/configuration.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `([\w.]+)` \|(?: `(.*?)`)? \|", text, re.MULTILINE)
    documented = {key: default and YAML(typ="safe").load(default) for key, default in rows}
    ignored = re.findall(r"`([\w.]+)`", text.partition("Kit profiles also hold")[2])
    assert documented == {key: value for key, value in defaults(model).items() if key not in ignored}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
