"""A stream's settings: the same names in Python, in TOML and as flags. Imports no numba."""

import difflib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from streamer.errors import SettingsError
from streamer.settings.dynamics import DynamicsSettings
from streamer.settings.forecast import ForecastSettings
from streamer.settings.papers import PaperSettings
from streamer.settings.samples import SampleSettings


class Settings(PaperSettings, DynamicsSettings, SampleSettings, ForecastSettings):
    """Everything that decides what a stream returns."""


def check_settings(values: Mapping[str, Any]) -> Settings:
    """Build the settings, or name every mistake in them at once."""
    try:
        return Settings(**values)
    except ValidationError as error:
        raise SettingsError("\n".join(describe_mistakes(error, Settings))) from None


def describe_mistakes(error: ValidationError, model: type[BaseModel]) -> list[str]:
    """One line for each mistake, with a suggestion for a misspelt name."""
    lines = []
    for mistake in error.errors():
        name = str(mistake["loc"][0]) if mistake["loc"] else ""
        problem = mistake["msg"].removeprefix("Value error, ")
        if mistake["type"] == "extra_forbidden":
            near = difflib.get_close_matches(name.lower(), model.model_fields, n=1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            lines.append(f"There is no setting {name!r}.{hint}")
        elif name:
            lines.append(f"{name} = {mistake['input']!r}: {problem}.")
        else:
            lines.append(problem)
    return lines
