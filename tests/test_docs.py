"""The manual names every command, option, route and setting, and its links lead somewhere."""

import re
from typing import get_args, get_origin

import pytest

from agents_app.config import SubagentType
from agents_app.inputs import Delegation
from sessions_app.core.config import ConfigSection
from sessionyard import urls
from sessionyard.cli import build_parser
from sessionyard.startup import CONFIG_SECTIONS
from tests.support.routes import routes
from tests.support.yard import CHECKOUT

REFERENCE = (CHECKOUT / "docs/reference.md").read_text()
CONFIGURATION = (CHECKOUT / "docs/configuration.md").read_text()


def settings(model, prefix=""):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        tables = [
            kind for kind in kinds if isinstance(kind, type) and issubclass(kind, ConfigSection)
        ]
        if tables:
            named = "NAME." if get_origin(field.annotation) is dict else ""
            yield from settings(tables[0], f"{prefix}{name}.{named}")
        elif (
            model is SubagentType
            and name in Delegation.model_fields
            and f"`{name}`" in CONFIGURATION
        ):
            yield name
        else:
            yield prefix + name


def test_every_command_and_option_is_in_the_reference():
    for name, parser in build_parser()[1].parsers.items():
        [row] = [
            line for line in REFERENCE.splitlines() if re.match(rf"\| `{name}[ `].*\| .*\|$", line)
        ][:1]
        assert [
            flag for flag in re.findall(r"--[a-z-]+", parser.format_usage()) if flag not in row
        ] == []


def test_every_route_is_in_the_reference():
    documented = {
        re.sub(r"{\w+}", "1", path) for path in re.findall(r"[` ](/[^`? ]*)[`?]", REFERENCE)
    }

    for path in routes([*urls.urlpatterns, *urls.websocket_urlpatterns]):
        page = path if path.startswith("/api/") else re.match(r"/[^/]*/?", path)[0]
        assert page in documented


def test_every_setting_is_in_the_configuration_page():
    names = [name for section in CONFIG_SECTIONS for name in settings(section)]

    assert [name for name in names if f"`{name}`" not in CONFIGURATION] == []


def test_the_example_config_is_accepted(yard):
    yard.write_config(re.search(r"```toml\n(.*?)```", CONFIGURATION, re.DOTALL)[1])

    assert "Laptop" in yard.run("doctor").stdout


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{p.name}" for p in CHECKOUT.glob("docs/*.md"))]
)
def test_links_lead_somewhere(page):
    path = CHECKOUT / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
