"""The page of the dashboard and of the report: one file that needs no other."""

import base64
import hashlib
from importlib.resources import files

_STYLES = ("vendor/uPlot.min.css", "style.css")
_SCRIPTS = ("vendor/uPlot.iife.min.js", "words.js", "charts.js", "panels.js")


def page(scripts: tuple[str, ...], data: str = "") -> tuple[str, str]:
    """The HTML, and the content security policy that lets only its own style and script run.

    No user's text is written into the markup: `data` is base64, and scripts set only textContent.
    """
    style = _read(*_STYLES)
    script = f"/* uPlot\n{_read('vendor/uPlot.LICENSE')}*/\n{_read(*_SCRIPTS, *scripts)}"
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        f"img-src data:; base-uri 'none'; form-action 'none'"
    ) + ("" if data else "; connect-src 'self'")
    return _read("page.html").format(policy=policy, style=style, script=script, data=data), policy


def _read(*names: str) -> str:
    folder = files("streamer.views.web") / "page"
    return "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
