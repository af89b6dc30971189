"""From a command's arguments to a table and its columns' roles."""

from pathlib import Path

from ogive.cli.printing import tell
from ogive.data.files import find_column, read_file
from ogive.data.rows import Roles
from ogive.data.table import Table


def load(
    file: Path, target: str, exposure: str | None, weights: str | None, encoding: str, decimal: str | None
) -> tuple[Table, Roles]:
    table = read_file(file, target, encoding, decimal, tell)
    return table, Roles(find_column(table, target) or target, find_column(table, exposure), find_column(table, weights))
