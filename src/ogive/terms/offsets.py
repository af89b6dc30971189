"""An offset, which is a column or arithmetic that a formula's `offset()` gave."""

from ogive.arrays import Array
from ogive.data.rows import read_complete
from ogive.data.table import Table
from ogive.terms.spec import Variable

#: Among a model's roles, this marks an offset as arithmetic.
_MARK = "~ "


def combined_offset(column: str | None, arithmetic: str | None) -> str | None:
    if arithmetic is None:
        return column
    return _MARK + (arithmetic if column is None else f"{_variable(column).text} + {arithmetic}")


def _variable(offset: str) -> Variable:
    return Variable.computed(offset.removeprefix(_MARK)) if offset.startswith(_MARK) else Variable("", offset)


def offset_columns(offset: str | None) -> tuple[str, ...]:
    return () if offset is None else _variable(offset).inputs


def offset_name(offset: str) -> str:
    return _variable(offset).column


def read_offset(table: Table, offset: str | None) -> Array:
    if offset is None:
        return read_complete(table, None, 0.0)
    variable = _variable(offset)
    return read_complete(variable.within(table), variable.column, 0.0)
