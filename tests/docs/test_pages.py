"""The pages' links, and that the manual leaves out no page, option or example."""

import re

import pytest
from docs.pages import MANUAL, broken_links, links
from harness import SOURCE

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize("page", sorted({*MANUAL, *SOURCE.glob("*.md")}), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    readme, *pages = MANUAL
    assert set(pages) - {file for file, _ in links(readme)} == set()


def test_the_page_of_options_has_exactly_those_of_the_command(rollcage):
    offered = set(re.findall(r"^ +(--[a-z-]+)", rollcage("run", "--help").stdout, re.MULTILINE))
    listed = set(re.findall(r"^\| `(--[a-z-]+)", (SOURCE / "docs/options.md").read_text(), re.MULTILINE))
    assert "--strict" in offered and listed == offered


def test_every_example_is_in_the_manual():
    manual = "".join(page.read_text() for page in MANUAL)
    assert [path.name for path in SOURCE.glob("examples/*.py") if path.name not in manual] == []
