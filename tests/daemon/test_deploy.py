import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from streamer.daemon.config import load_config
from streamer.daemon.loop import check_config

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_the_example_configuration_is_sound_with_and_without_its_commented_lines(tmp_path):
    assert load_config(DEPLOY / "streamer.toml").settings["horizon"] == 20
    text = re.sub(r"(?m)^source = .*", "", (DEPLOY / "streamer.toml").read_text())
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", text))
    config = load_config(tmp_path / "all.toml")
    check_config(config)
    assert config.settings_for("vibration/1")["every"] == 64


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("unit", sorted(DEPLOY.glob("*.service")), ids=lambda path: path.name)
def test_systemd_finds_nothing_wrong_with_the_unit(unit, tmp_path):
    installed = unit.read_text().replace("/opt/streamer/bin", str(Path(sys.executable).parent))
    (tmp_path / unit.name).write_text(installed)
    command = ["systemd-analyze", "verify", tmp_path / unit.name]
    verified = subprocess.run(command, capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
