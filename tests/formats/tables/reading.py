from types import SimpleNamespace

import numpy as np

from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.recording import open_recording


def read(path, dt=None, **options):
    """All of a recording at once."""
    with open_recording(path, FileOptions(**options), dt) as recording:
        blocks = list(recording.blocks())
        x, u, f, t = (
            None if parts[0] is None else np.concatenate(parts)
            for parts in list(zip(*blocks, strict=True))[:4]
        )
        about = recording.describe()
        names = {"channels": recording.channels, "inputs": recording.inputs}
        warning_text = "\n".join(about["warnings"])
        return SimpleNamespace(x=x, u=u, f=f, t=t, warning_text=warning_text, **names, **about)
