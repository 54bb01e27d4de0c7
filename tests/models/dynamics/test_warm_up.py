import subprocess
import sys

PROGRAM = """
import sys
from sims import simulate
from streamer.models import dynamics
from streamer.settings import Settings
from tests.models.dynamics.hosting import run

def compiled():
    modules = [f"dynamics.{m}" for m in "field observer stepwise geometry known_f formula".split()]
    modules.append("simd.vector")
    return {
        (name, signature)
        for module in modules
        for name, kernel in vars(sys.modules[f"streamer.kernels.{module}"]).items()
        for signature in getattr(kernel, "signatures", ())
    }

formulas = ("x2", "-x1")
dynamics.warm_up(Settings())
dynamics.warm_up(Settings(known_f=formulas))
before = compiled()
data = simulate("vanderpol", 1100, noise=0.01)
run(data.x[:, :1], data.u)[0].plant().linearise([0, 0])
run(data.x, known_f=formulas)
run(data.x, f=data.f)
run(simulate("lorenz", 600, drive=0).x)
assert compiled() == before, compiled() - before
"""


def test_no_kernel_is_left_for_a_live_sample_to_wait_for(pytestconfig):
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, cwd=pytestconfig.rootpath)
