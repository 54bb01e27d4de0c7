import subprocess
import sys

# In a process of its own, where no other test has loaded a kernel.
SCRIPT = """
import sys
import numpy as np
import streamer
from sims import simulate

def loaded():
    modules = [m for name, m in sys.modules.items() if name.startswith("streamer.kernels.")]
    kernels = {k for m in modules for k in vars(m).values() if hasattr(k, "signatures")}
    return {(k.__name__, str(signature)) for k in kernels for signature in k.signatures}

streamer.warm_up()
before = loaded()
for name, options in [("duffing", {}), ("lorenz", {"drive": 0})]:
    plant = simulate(name, 1500, noise=0.01, **options)
    x, u = plant.x.astype(np.float32), plant.u if plant.inputs else None
    x[1200], x[1300] = np.nan, 1e3
    stream = streamer.Stream()
    stream.push(x, u, plant.t)
    stream.forecast(None if u is None else np.ones(20))
print(len(before) > 10, sorted(name for name, _ in loaded() - before))
"""


def test_no_kernel_is_left_to_compile_while_samples_wait():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert ran.stdout.strip() == "True []"
