"""Streams whose only model is the splitter, which keeps these tests quick."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from streamer import Stream
from streamer.models import catalog


def alone():
    return patch.object(catalog, "_members", lambda setup: [])


def run(x, u=None, f=None, **settings):
    with alone():
        stream = Stream(**settings)
        return stream, stream.push(x, u if np.size(u) else None, f=f)


def joined(*parts):
    names = ("t", "x", "clean", "u", "f", "gu")
    return replace(parts[0], **{k: np.concatenate([getattr(p, k) for p in parts]) for k in names})


def nrmse(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2) / np.mean(truth**2))


def kinds(results):
    return [event.kind for event in results.events]
