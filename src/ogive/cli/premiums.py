"""`ogive credibility`."""

import pandas as pd

from ogive.cli.outputs import PAGES, check_outputs
from ogive.cli.printing import print_json, records
from ogive.cli.reading import Arguments, how_it_ran, read_with_roles
from ogive.files.reading import find_column
from ogive.files.writing import TABLE_SUFFIXES, write_table
from ogive.models import Credibility
from ogive.terms.arithmetic import quoted


def credibility(given: Arguments) -> None:
    check_outputs({"--output": (given.output, TABLE_SUFFIXES), "--report": (given.report, PAGES)}, [given.file])
    table, roles = read_with_roles(given)
    groups = [
        str(find_column(table, name)) for name in ([given.by] if given.by in table.names else given.by.split("/"))
    ]
    formula = f"{quoted(roles.response)} ~ {'/'.join(map(quoted, groups))}"
    model = Credibility(formula, exposure=roles.exposure, weights=roles.weights, method=given.method).fit(table)
    tiers = {name: model.credibility_table(name) for name in list(model.variances_)[: len(groups)]}
    if given.output is not None:
        write_table(
            [
                pd.concat(
                    {name: tier.astype({"level": str}) for name, tier in tiers.items()}, names=["tier"]
                ).reset_index(0)
            ],
            given.output,
        )
    if given.report is not None:
        from ogive.reporting.models import credibility_page

        credibility_page(model, table, how_it_ran(given)).save(given.report)
    if given.as_json:
        tables = {name: records(tier) for name, tier in tiers.items()}
        print_json({"collective": model.collective_, "variances": model.variances_, "tables": tables})
        return
    print("\n".join(model.summary().attrs["lines"]))
    for name, tier in tiers.items():
        print("\n" + tier.rename(columns={"level": name}).to_string(index=False, float_format=lambda v: f"{v:.7g}"))
