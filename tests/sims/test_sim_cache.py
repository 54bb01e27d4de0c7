import os
import subprocess
import sys

SCRIPT = """
import twice
from sims.jit import compiled
function = compiled(twice.twice, "int64(int64)")
print(function(21), sum(function.stats.cache_hits.values()))
"""


def test_a_read_only_install_is_cached_for_the_user_and_a_damaged_cache_is_mended(tmp_path):
    (tmp_path / "twice.py").write_text("def twice(x):\n    return 2 * x\n")
    (tmp_path / "__pycache__").touch()  # so that not even root can write beside the source
    home = tmp_path / "home"
    env = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}

    def run():
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert run() == ["42", "0"]
    (index,) = home.rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    assert run() == ["42", "0"]
    assert index.stat().st_size > 40
