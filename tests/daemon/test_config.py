import pytest

from streamer import Settings, SettingsError
from streamer.daemon.config import load_config
from streamer.daemon.daemon import check_config
from streamer.daemon.options import Options

EXAMPLE = """
horizon = 5
seed = 1
state_dir = "state"
subscribe = "oven*"

[[source]]
endpoint = "tcp://127.0.0.1:6001"
[[source]]
endpoint = "tcp://127.0.0.1:6002"
bind = true
keys = "client"
subscribe = ["a", "b"]

[topics."oven*"]
horizon = 6
effort = "fast"
[topics."oven[1]"]
horizon = 7
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, *flags, encoding="utf-8"):
        (tmp_path / "c.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "c.toml", *flags)

    return from_text


def test_later_patterns_win_and_flags_win_over_all(load):
    config = load(EXAMPLE, {}, {"seed": 2})
    assert config.settings_for("pump") == {"horizon": 5, "seed": 2}
    assert config.settings_for("oven2") == {"horizon": 6, "seed": 2, "effort": "fast"}
    assert config.settings_for("oven[1]")["horizon"] == 7
    assert load(EXAMPLE, {}, {"horizon": 9}).settings_for("oven1")["horizon"] == 9


def test_sources_inherit_and_paths_are_relative_to_the_file(load, tmp_path):
    options = load(EXAMPLE).options
    assert [(s.bind, s.subscribe) for s in options.sources] == [
        (False, ("oven*",)),
        (True, ("a", "b")),
    ]
    assert (options.state_dir, options.sources[1].keys) == (tmp_path / "state", tmp_path / "client")
    (source,) = load(EXAMPLE, {"source": "ipc://a"}).options.sources
    assert source.endpoint == "ipc://a"


def test_a_file_saved_by_notepad_reads_the_same(load):
    assert load(EXAMPLE.replace("\n", "\r\n"), encoding="utf-8-sig") == load(EXAMPLE)
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        load(EXAMPLE, encoding="utf-16")


def test_every_mistake_is_reported_with_its_table_and_key(load):
    text = (
        'horizn = 5\npublsh = "x"\n[[source]]\nendpoint = "a"\nbnd = true\n'
        '[topics."a*"]\neffort = "quick"\nlossless = true\n[topics.b.c]\nhorizon = 2\n'
    )
    with pytest.raises(SettingsError) as raised:
        load(text, {}, {"coverage": 2})
    lines = str(raised.value).splitlines()
    for place, advice in [
        ("c.toml: There is no setting 'horizn'", "'horizon'?"),
        ("c.toml: There is no setting 'publsh'", "'publish'?"),
        ("c.toml, [[source]] number 1: There is no setting 'bnd'", "'bind'?"),
        ('c.toml, [topics."a*"]: effort', "'fast'"),
        ('c.toml, [topics."a*"]: lossless', "above the first table"),
        ('c.toml, [topics."b"]:', '[topics."b.c"]'),
        ("--coverage:", "less than 1"),
    ]:
        assert any(place in line and advice in line for line in lines), (place, lines)
    assert len(lines) == 7


@pytest.mark.parametrize(
    ("text", "cause"), [("horizon = ", "not valid TOML"), ('topics = ["a"]', "set subscribe")]
)
def test_a_file_of_the_wrong_form_is_explained(load, text, cause):
    with pytest.raises(SettingsError, match=cause):
        load(text)


def test_a_flat_step_that_no_stream_reaches_is_a_mistake(load):
    check_config(load(EXAMPLE, {"flat": 7}))
    with pytest.raises(SettingsError, match="beyond the horizon, 7"):
        check_config(load(EXAMPLE, {"flat": 8}))


def test_no_option_shares_a_name_with_a_setting():
    assert not Options.model_fields.keys() & Settings.model_fields.keys()
