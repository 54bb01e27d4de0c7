import os
import subprocess
import sys

import pytest

SCRIPT = """
from streamer.kernels.members import chaos
from streamer.kernels.jit import kernel
import twice
twice.twice.__module__ = chaos.__name__
compiled = kernel(twice.twice)
print(compiled(21), sum(compiled.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "twice.py").write_text("def twice(x):\n    return 2 * x\n")

    def in_new_process(cache):
        script = SCRIPT.replace(
            "import twice", f"import sys; sys.path += [{str(tmp_path)!r}]; import twice"
        )
        env = os.environ | {"STREAMER_CACHE_DIR": str(cache)}
        return subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()

    return in_new_process


def test_a_truncated_cache_costs_one_compile_and_is_mended(run, tmp_path):
    cache = tmp_path / "cache"
    assert run(cache) == ["42", "0"]
    for suffix in ("nbi", "nbc"):
        (path,) = cache.rglob(f"*.{suffix}")
        path.write_bytes(path.read_bytes()[:40])
        assert run(cache) == ["42", "0"]
    assert run(cache) == ["42", "1"]


def test_kernels_run_with_nowhere_to_cache(run, tmp_path):
    assert run(tmp_path / "twice.py" / "not a folder") == ["42", "0"]
    assert not list(tmp_path.rglob("*.nbi"))
