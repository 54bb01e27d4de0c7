"""The manual names everything that can be set."""

import re
from pathlib import Path

from streamer import Settings
from streamer.daemon.options import Options

DOCS = Path(__file__).parents[2] / "docs"


def test_the_settings_page_has_a_row_for_every_setting_and_no_other():
    page = (DOCS / "settings.md").read_text(encoding="utf-8").partition("## Limits")[0]
    assert sorted(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == sorted(
        Settings.model_fields
    )


def test_every_option_of_the_daemon_is_named():
    pages = "".join(path.read_text(encoding="utf-8") for path in DOCS.glob("*.md"))
    assert [name for name in Options.model_fields if f"`{name}`" not in pages] == []
