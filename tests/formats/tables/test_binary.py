import io
import wave

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat, wavfile

from streamer.errors import DataError
from tests.formats.tables.reading import read

T = np.arange(400) / 8
U, Y = np.cos(3 * T), np.sin(T)


def saved(tmp_path, save):
    """The file has no suffix: kinds are known by their content."""
    save(buffer := io.BytesIO())
    (path := tmp_path / "run").write_bytes(buffer.getvalue())
    return path


NAMED = {
    "npy": lambda f: np.save(f, np.rec.fromarrays([T, U, Y.astype(">f8")], names="t,u,y")),
    "npz": lambda f: np.savez(f, t=T, u=U, y=Y, gains=[1, 2]),
    "mat": lambda f: savemat(f, {"t": T[:, None], "u": U, "y": Y, "note": "hello"}),
    "mat with a rate": lambda f: savemat(f, {"u": U, "y": Y, "fs": 8}, do_compression=True),
    "parquet": lambda f: pd.DataFrame({"t": T, "u": U, "y": Y, "site": "a"}).to_parquet(f),
    "parquet with an index": lambda f: pd.DataFrame(
        {"u": U, "y": Y}, pd.date_range("2024-01-01", periods=400, freq="125ms", tz="UTC")
    ).to_parquet(f),
}


@pytest.mark.parametrize("kind", NAMED)
def test_named_arrays(kind, tmp_path):
    found = read(saved(tmp_path, NAMED[kind]))
    assert (found.channels, found.inputs, found.dt) == (("y",), ("u",), 0.125)
    assert_array_equal(np.hstack([found.u, found.x]), np.column_stack([U, Y]))


@pytest.mark.parametrize("kind", NAMED)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_truncated_file_says_so(kind, share, tmp_path):
    path = saved(tmp_path, NAMED[kind])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(DataError, match="truncated"):
        read(path)


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_time_runs_along_the_longer_axis(turn, tmp_path):
    found = read(saved(tmp_path, lambda f: np.save(f, turn(np.column_stack([T, U, Y])))))
    assert_array_equal(found.t, T)
    assert_array_equal(found.x, np.column_stack([U, Y]))


def test_complex_numbers_are_two_channels(tmp_path):
    found = read(saved(tmp_path, lambda f: np.save(f, U + 1j * Y)))
    assert_array_equal(found.x, np.column_stack([U, Y]))


def test_a_simulink_structure_and_chosen_variables(tmp_path):
    log = {"log": {"time": T, "signals": {"values": np.column_stack([U, Y])}}, "short": Y[:50]}
    path = saved(tmp_path, lambda f: savemat(f, log))
    assert read(path).channels == ("log.signals.values1", "log.signals.values2")
    assert read(path).dt == 0.125
    assert_array_equal(read(path, variables="short").x[:, 0], Y[:50])


def test_pickles_are_never_loaded(tmp_path):
    with pytest.raises(DataError, match="Python objects"):
        read(saved(tmp_path, lambda f: np.save(f, np.array([{}, {}]), allow_pickle=True)))


@pytest.mark.parametrize(
    ("dtype", "zero", "full"), [("u1", 128, 128), ("i2", 0, 2**15), ("i4", 0, 2**31), ("f4", 0, 1)]
)
def test_sound_is_scaled_to_one(dtype, zero, full, tmp_path):
    sound = np.column_stack([U, Y]) / 2
    found = read(
        saved(tmp_path, lambda f: wavfile.write(f, 8000, (sound * full + zero).astype(dtype)))
    )
    assert found.dt == 1 / 8000
    assert_allclose(found.x, sound, atol=0.01)


def test_a_truncated_24_bit_sound_keeps_what_it_has(tmp_path):
    with wave.open(str(path := tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 3, 48_000, 0, "NONE", ""))
        file.writeframes(b"".join(int(y * 2**22).to_bytes(3, "little", signed=True) for y in Y))
    path.write_bytes(path.read_bytes()[:-300])
    found = read(path)
    assert_allclose(found.x[:, 0], Y[:300] / 2, atol=1e-6)
    assert "truncated" in found.warning_text


def test_a_workbook_is_read_like_its_longest_sheet_saved_as_text(tmp_path):
    pytest.importorskip("openpyxl")
    when = pd.date_range("2024-01-01 23:00", periods=400, freq="30s")
    with pd.ExcelWriter(path := tmp_path / "run.xlsx") as book:
        pd.DataFrame({"gain": [1.5, 2.5]}).to_excel(book, sheet_name="notes")
        frame = pd.DataFrame({"when": when, "u": U, "y": Y})
        frame.to_excel(book, sheet_name="run", startrow=3, startcol=1)
    found = read(path)
    assert (found.channels, found.inputs, found.t[0]) == (("y",), ("u",), when[0].timestamp())
    assert_array_equal(np.diff(found.t), 30)
    assert_allclose(found.x[:, 0], Y, rtol=1e-14)
    assert read(path, sheet="notes").rows == 2
