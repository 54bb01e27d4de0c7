"""What a user can say about a file. Each option overrules one of the reader's decisions."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file. Whatever is left unset is found from the file itself.

    Parameters
    ----------
    channels
        The columns to forecast, such as A,B: by name, or by number from 1.
    inputs
        The columns that are inputs, or none. Default: those named u, u1, u2...
    f_columns
        The columns that hold samples of a known f, one for each channel.
    time
        The time column; DATE,TIME if there are two; or none.
    time_unit
        The unit of a numeric time column.
    date_order
        The order of day, month and year in dates such as 01/02/03.
    missing
        Numbers that stand for a missing value, such as -200,9999; or none.
    where
        Keep only the rows where a column has a value, such as sensor=A.
    separator
        What parts the cells: one character, tab or space.
    decimal
        The decimal mark.
    encoding
        The text encoding, such as cp1250.
    header_line
        The line of the column names, from 1; 0 if there is none.
    data_line
        The first line of data, from 1.
    variables
        The arrays to read from a .mat or .npz file, such as t,u,y.
    sheet
        The sheet of a workbook. Default: the longest.
    """

    channels: str | None = None
    inputs: str | None = None
    f_columns: str | None = None
    time: str | None = None
    time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: str | None = None
    where: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header_line: int | None = None
    data_line: int | None = None
    variables: str | None = None
    sheet: str | None = None
