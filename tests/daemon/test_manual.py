"""The manual names everything that can be set."""

import re
from pathlib import Path

from streamer import Settings
from streamer.daemon.options import Options
from streamer.formats.decoders.options import Decoding

DOCS = Path(__file__).parents[2] / "docs"


def test_the_settings_page_has_a_row_for_every_setting_and_no_other():
    page = (DOCS / "settings.md").read_text(encoding="utf-8").partition("## Limits")[0]
    assert sorted(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == sorted(
        Settings.model_fields
    )


def test_every_option_of_the_daemon_is_named():
    page = (DOCS / "daemon.md").read_text(encoding="utf-8")
    own = Options.model_fields.keys() - Decoding.model_fields.keys()
    assert [name for name in own if f"`{name}`" not in page] == []
