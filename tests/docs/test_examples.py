"""Every Python block of the manual runs. The blocks of one page share their names."""

import re
from contextlib import ExitStack

import numpy as np
import pytest
import zmq

from sims import simulate
from streamer.testing import RunningDaemon
from tests.docs.pages import PAGES, code_blocks, run_python
from tests.docs.ports import free_endpoints, redirected

NEEDS_A_DAEMON = re.compile(r"\b(Publisher|Subscriber|Controller|zmq)\b")


def examples(page):
    blocks = [block for block in code_blocks(page) if block.language == "python"]
    # test_tutorial.py runs the tutorial, and tests/integrations the example of the fixtures.
    return {"tutorial.md": [], "testing.md": blocks[1:]}.get(page.name, blocks)


def given_names():
    """What an example may use without defining it: two channels, an input, and a plan."""
    data = simulate("duffing", 600, noise=0.01)
    return {"__name__": __name__, "x": data.x, "u": data.u, "t": data.t, "plan": np.ones((20, 1))}


def close_contexts(names):
    """One that a failed example left open could block a later test, when it is collected."""
    for value in names.values():
        if isinstance(value, zmq.Context):
            value.destroy(linger=0)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source, publish, control = endpoints = free_endpoints()
    with ExitStack() as stack:
        stack.enter_context(redirected(endpoints))
        if any(NEEDS_A_DAEMON.search(block.code) for block in examples(page)):
            daemon = RunningDaemon(source=source, publish=publish, control=control, lossless=False)
            stack.enter_context(daemon)
        names = given_names()
        stack.callback(close_contexts, names)
        for block in examples(page):
            run_python(page, block, names)
            printed = capsys.readouterr().out
            assert printed or "print(" not in block.code, f"Line {block.line} printed nothing."
