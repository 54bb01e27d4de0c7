"""The links, source paths and command lines that the manual names all exist."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote

import cyclopts
import pytest

import sims.cli
import streamer.cli
from tests.docs.pages import PAGES, PROGRAMS, ROOT, code_blocks, code_spans, prose, shell_commands

FOLDERS = ("streamer", "sims", "tests", "benchmarks", "deploy", "docs", ".ci")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    """The anchors that GitHub gives to the headings."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{k}" if k else slug for slug, count in slugs.items() for k in range(count)}


def resolves(link, page):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


@each_page
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


@cache
def source_files():
    return [path.as_posix() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]


@each_page
def test_every_source_path_exists(page):
    code = "\n".join([*code_spans(page), *(block.code for block in code_blocks(page))])
    paths = set(re.findall(r"(?<![\w/.*-])[\w.]+/[\w/.@*-]*[\w/*]", code))
    paths |= {
        f"benchmarks/{name.replace('.', '/')}"
        for name in re.findall(r"-m benchmarks\.([\w.]*\w)", code)
    }

    def exists(path):
        if path.partition("/")[0] in FOLDERS:
            return any(ROOT.glob(path)) or (ROOT / f"{path}.py").exists()
        # A page may name a Python file by the end of its path. Other paths are the user's own.
        is_source = path.endswith(".py") and "*" not in path
        return not is_source or any(file.endswith(f"/{path}") for file in source_files())

    assert [path for path in paths if not exists(path)] == []


@pytest.fixture
def complaint(monkeypatch):
    """`complaint(words)`: the parser's error for a command line, or None. Nothing is run."""
    errors = []

    def only_parse(app, arguments, **_):
        try:
            app.parse_args(arguments, exit_on_error=False, print_error=False)
            errors.append(None)
        except cyclopts.CycloptsError as error:
            errors.append(error)

    def parse(words):
        {"streamer": streamer.cli.main, "streamer-sim": sims.cli.main}[words[0]](words[1:])
        return errors.pop()

    monkeypatch.setattr(cyclopts.App, "__call__", only_parse)
    return parse


@each_page
def test_every_command_line_parses(page, complaint):
    scripts = [block.code for block in code_blocks(page) if block.language == "sh"]
    scripts += re.findall(r"(?m)^    (streamer[ -].*)", prose(page))
    # In a synopsis, give every optional part, with 1 for each placeholder.
    for block in code_blocks(page):
        for synopsis in re.findall(r"(?m)^streamer \w+ +\[.*", block.code):
            scripts.append(re.sub(r"\b[A-Z]+\b", "1", re.sub(r"[][]", "", synopsis)))
    lines = [words for script in scripts for words in shell_commands(script)]
    errors = {" ".join(words): complaint(words) for words in lines if words[0] in PROGRAMS}

    # In a sentence, a command may lack its arguments, or have a placeholder such as N for one.
    for span in code_spans(page):
        if span.partition(" ")[0] in PROGRAMS:
            words = next(shell_commands(re.sub(r"…|\[.*\]", "", span)))
            allowed = [cyclopts.MissingArgumentError]
            allowed += [cyclopts.CoercionError] * any(word.isupper() for word in words)
            if not isinstance(error := complaint(words), tuple(allowed)):
                errors[span] = error

    assert {line: str(error) for line, error in errors.items() if error} == {}


@pytest.mark.parametrize(
    "line",
    ["streamer rnu", "streamer run --horizont 5", "streamer replay --outt", "streamer-sim --nois"],
)
def test_a_misspelt_command_is_not_taken_for_an_incomplete_one(line, complaint):
    error = complaint(line.split())
    assert error
    assert not isinstance(error, cyclopts.MissingArgumentError | cyclopts.CoercionError)
