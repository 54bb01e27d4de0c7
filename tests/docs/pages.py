"""The manual's pages, split into code blocks and prose."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = ("streamer", "streamer-sim")

_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


class CodeBlock(NamedTuple):
    language: str
    code: str
    line: int  # of the opening fence, counted from 1


def code_blocks(page):
    text = page.read_text("utf-8")
    return [
        CodeBlock(
            found[2],
            re.sub(f"(?m)^{found[1]}", "", found[3]),
            text.count("\n", 0, found.start()) + 1,
        )
        for found in _FENCED.finditer(text)
    ]


def prose(page):
    """The page without its code blocks."""
    return _FENCED.sub("", page.read_text("utf-8"))


def code_spans(page):
    """What the prose has between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def shell_commands(script):
    """The words of each command, without comments or the folder that its program is in."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;>")
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word.strip("&|;>"):
                words.append(word)
            elif words:
                yield [Path(words[0]).name, *words[1:]]
                words = []


def run_python(page, block, names):
    """Run a block so that a traceback gives the page and the line in it."""
    exec(compile("\n" * block.line + block.code, str(page), "exec"), names)
