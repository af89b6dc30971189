"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="CSV or TSV (also compressed), a workbook, a SAS file, a Parquet file or folder, or - for standard input.",
        show_default=False,
    ),
]
Target = Annotated[str, typer.Option(help="The column to predict.")]
Exposure = Annotated[str | None, typer.Option(help="A column: the target is a total over this much exposure.")]
Weights = Annotated[str | None, typer.Option(help="A column: the target is an average of this many observations.")]
Formula = Annotated[str | None, typer.Option(help="Such as 's(age) + cred(region)'. By default, from the columns.")]
Family = Annotated[str | None, typer.Option(help="Such as poisson or gamma. By default, from the target.")]
TestColumn = Annotated[str | None, typer.Option(help="A column that is true for the rows to hold out.")]
Incumbent = Annotated[str | None, typer.Option(help="A column of current prices, to set beside the new ones.")]
Models = Annotated[str | None, typer.Option(help="Some of baseline,glm,lasso,trees,cann,mdn,stack.")]
TimeBudget = Annotated[float | None, typer.Option(min=0, help="Seconds after which no further model starts.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the table.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds everything that is drawn at random.")]
Output = Annotated[Path | None, typer.Option("--output", "--out", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")]
Report = Annotated[Path | None, typer.Option(help="An .html file for a report that needs no network.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers read a Parquet FILE.")
]
Encoding = Annotated[str | None, typer.Option(help="A text file's encoding, such as cp1252, if it is not Unicode.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, . or , if the numbers leave it open.")]
Dates = Annotated[str | None, typer.Option(help="day-first or month-first, if the dates leave it open.")]
NoTotals = Annotated[bool, typer.Option("--no-totals", help="Take every row as data, even if it looks like a total.")]
Sheet = Annotated[str | None, typer.Option(help="A workbook's sheet, if it has several tables.")]
