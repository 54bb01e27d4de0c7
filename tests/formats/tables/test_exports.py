import pytest
from numpy.testing import assert_allclose

from tests.formats.tables.exports import EXPORTS, ROWS, SIGNAL
from tests.formats.tables.reading import read


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("maker", EXPORTS)
def test_an_export_needs_no_flags(maker, line_end, tmp_path):
    export, path = EXPORTS[maker], tmp_path / "export.csv"
    path.write_text(export.text(), export.encoding, newline=line_end)

    found = read(path)

    assert found.channels == export.names
    assert found.rows == ROWS
    assert_allclose(found.x, SIGNAL[:, : len(export.names)], rtol=1e-12)
    assert found.dt == pytest.approx(export.dt, rel=1e-5)
    assert export.tail or not found.warnings
