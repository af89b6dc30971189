"""`ogive credibility`."""

from ogive.cli.printing import print_json, records
from ogive.data.files import find_column
from ogive.data.rows import Roles
from ogive.data.table import Table
from ogive.models import Credibility
from ogive.terms.spec import quoted


def run(table: Table, roles: Roles, by: str, method: str | None, as_json: bool) -> None:
    groups = [str(find_column(table, name)) for name in ([by] if by in table.names else by.split("/"))]
    formula = f"{quoted(roles.response)} ~ {'/'.join(map(quoted, groups))}"
    model = Credibility(formula, exposure=roles.exposure, weights=roles.weights, method=method).fit(table)
    tiers = {name: model.credibility_table(name) for name in list(model.variances_)[: len(groups)]}
    if as_json:
        tables = {name: records(tier) for name, tier in tiers.items()}
        print_json({"collective": model.collective_, "variances": model.variances_, "tables": tables})
        return
    print("\n".join(model.summary().attrs["lines"]))
    for name, tier in tiers.items():
        print("\n" + tier.rename(columns={"level": name}).to_string(index=False, float_format=lambda v: f"{v:.7g}"))
