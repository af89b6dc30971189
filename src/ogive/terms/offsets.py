"""An offset, which is a column, or arithmetic that a formula's `offset()` gave, or their sum."""

from collections.abc import Sequence

from ogive.arrays import Array
from ogive.data.rows import Roles, read_complete
from ogive.data.table import Table
from ogive.errors import FormulaError
from ogive.terms.arithmetic import quoted
from ogive.terms.spec import Variable


def offset_of(roles: Roles) -> Variable | None:
    if roles.offset_formula is None:
        return None if roles.offset is None else Variable(roles.offset)
    return Variable.computed(
        roles.offset_formula if roles.offset is None else f"{quoted(roles.offset)} + {roles.offset_formula}"
    )


def offset_columns(roles: Roles) -> tuple[str, ...]:
    return () if (offset := offset_of(roles)) is None else offset.inputs


def refuse_exposure_twice(exposure: str | None, layers: Sequence[Roles]) -> None:
    """`layers` are the roles of a model and of its bases, whose offsets all add up."""
    logs = [] if exposure is None else [f"log({quoted(exposure)})"]
    logs += [own.column for own in map(offset_of, layers) if own and own.is_computed and own.column.startswith("log(")]
    if twice := [own for own in logs if logs.count(own) > 1]:
        raise FormulaError(
            f"offset({twice[0]}) would count twice, since the exposure or a base's offset already does that. "
            "Give it once."
        )


def read_offset(table: Table, roles: Roles) -> Array:
    if (offset := offset_of(roles)) is None:
        return read_complete(table, None, 0.0)
    return read_complete(offset.within(table), offset.column, 0.0)
