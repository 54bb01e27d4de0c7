import re
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

import pytest

from streamer.daemon.config import load_config
from streamer.daemon.daemon import check_config
from tests.daemon.rig import streamer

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


def test_the_shard_units_command_is_sound():
    text = (DEPLOY / "streamer@.service").read_text().replace("\\\n", "")
    command = re.search(r"(?m)^ExecStart=\S+ (.*)", text)[1].replace("%i", "11")
    command = Template(command).substitute(STATE_DIRECTORY="state", SHARDS="12")
    arguments = [word.replace("/etc/streamer", str(DEPLOY)) for word in command.split()]
    assert streamer(*arguments, "--check").stdout == "The configuration is sound.\n"


def test_the_stateful_sets_command_is_sound_and_counts_its_replicas(tmp_path):
    yaml = pytest.importorskip("yaml")
    parts = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    by_kind = {part["kind"]: part for part in parts}
    (tmp_path / "streamer.toml").write_text(by_kind["ConfigMap"]["data"]["streamer.toml"])
    spec = by_kind["StatefulSet"]["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    values = {entry["name"]: entry.get("value", "2") for entry in container["env"]}
    assert int(values["SHARDS"]) == spec["replicas"]
    command = re.sub(r"\$\((\w+)\)", lambda found: values[found[1]], " ".join(container["args"]))
    arguments = [word.replace("/etc/streamer", str(tmp_path)) for word in command.split()]
    assert streamer(*arguments, "--check").stdout == "The configuration is sound.\n"
