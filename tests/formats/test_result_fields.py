"""Everything that shows a result follows from the one table of fields."""

import inspect

import msgpack
import numpy as np
import pytest

from streamer.core.results import ResultLayout, Results, _FieldTypes
from streamer.formats.result_files import result_table
from streamer.formats.tables.time.timeline import Clock
from streamer.formats.wire.other_outputs import encode_binary
from streamer.formats.wire.results import encode_results
from streamer.kernels.result_table import FIELDS, TIME, Columns

SIZES = {"members": 1, "horizon": 4, "channels": 2, "inputs": 3}


@pytest.fixture
def results():
    """One row, whose floats are the numbers of their columns."""
    layout = ResultLayout(("a", "b"), ("u", "v", "w"), ("m",), 4, Columns.of(4, 2, 3))
    sheet = np.arange(layout.width, dtype=float)[None]
    sheet[:, :TIME] = 0
    return Results(layout, 1.0, sheet, [("why",)])


def test_the_fields_fill_the_sheet_in_order_and_are_views_of_it(results):
    arrays = [getattr(results, field.name) for field in FIELDS[TIME:]]
    for field, array in zip(FIELDS[TIME:], arrays, strict=True):
        assert array.shape == (1, *(SIZES[axis] for axis in field.shape))
        assert np.shares_memory(array, results.sheet)
    assert np.concatenate(arrays, axis=None).tolist() == results.sheet[0, TIME:].tolist()


def test_every_field_has_a_declared_type():
    declared = set(inspect.get_annotations(_FieldTypes))
    assert {field.name for field in FIELDS} == declared | {"assumed", "reason"}


@pytest.mark.parametrize("encode", [encode_results, encode_binary])
def test_a_message_has_the_fields_that_are_on_the_wire(results, encode):
    (payload,) = encode(results, 0.0)
    keys = {"dts": "dt", "paths": "members"}
    sent = {keys.get(field.name, field.name) for field in FIELDS if field.on_wire}
    assert set(msgpack.unpackb(payload)) == sent | {"names", "input_names", "lag"}


def test_a_file_has_its_columns_channel_by_channel(results):
    table = result_table(results, Clock())
    bands = [f"{kind}_{c}" for c in "ab" for kind in ("forecast", "lower", "upper", "member_m")]
    terms = ["f_{}", "gu_{}", "gu_settled_{}", "g_{}_u", "g_{}_v", "g_{}_w"]
    assert table.column_names == [
        *("seq", "t", "horizon", "target_t", "status", *bands, "split"),
        *(term.format(c) for c in "ab" for term in terms),
    ]
    assert table["member_m_b"].to_pylist() == results.members["m"][0, :, 1].tolist()
    assert table["g_b_u"].to_pylist() == [results.g[0, 1, 0], None, None, None]
