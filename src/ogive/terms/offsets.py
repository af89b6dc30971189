"""An offset, which is a column or arithmetic that a formula's `offset()` gave."""

from collections.abc import Sequence

from ogive.arrays import Array
from ogive.data.rows import read_complete
from ogive.data.table import Table
from ogive.errors import FormulaError
from ogive.terms.arithmetic import quoted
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


def refuse_exposure_twice(exposure: str | None, offsets: Sequence[str | None]) -> None:
    """`offsets` are those of a model and of its bases, which all add up."""
    logs = [] if exposure is None else [f"log({quoted(exposure)})"]
    logs += [offset_name(offset) for offset in offsets if offset is not None and offset.startswith(f"{_MARK}log(")]
    if twice := [own for own in logs if logs.count(own) > 1]:
        raise FormulaError(
            f"offset({twice[0]}) would count twice, since the exposure or a base's offset already does that. "
            "Give it once."
        )


def read_offset(table: Table, offset: str | None) -> Array:
    if offset is None:
        return read_complete(table, None, 0.0)
    variable = _variable(offset)
    return read_complete(variable.within(table), variable.column, 0.0)
