"""From the records of format 1, which were the attributes of that release's classes, to those of format 2.

It works on records alone, so no change to a class can break it. The numbers here were constants of that release.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ogive.storage.records import Record

_LEARNERS = "GLM Stagewise Credibility BoostedTrees Network CANN MDN TemperatureScaled Ensemble MCDropout Stack"
_ESTIMATORS = "glm stagewise credibility boosted_trees network cann mdn temperature_scaled ensemble mc_dropout stack"
_LEARNER = dict(zip(_ESTIMATORS.split(), _LEARNERS.split(), strict=True))
_ARGUMENTS = """activation atoms balance base by components cv date dispersion dropout exposure family formula hidden l1
l2 lags learning_rate leaves link mean members method model models monotone network noise offset on outside passes
random_state rounds rule season select step steps tail target tau training validation weights windows"""
_ESTIMATES = """aic_ aliased_ approximation_ atoms_ base_ best_epoch_ coef_ collective_ components_ deviance_
dispersion_ dispersion_coef_ edf_ family_ feature_names_in_ formula_ frequency history_ importances_ lags_ lam_
log_likelihood_ members_ model_ n_features_in_ on_ roles_ rounds_ severity steps_ temperature_ variances_
weights_"""
_SUPPORTS = dict.fromkeys(["normal", "student_t"], "real") | dict.fromkeys(["poisson", "negative_binomial"], "counts")
_SUPPORTS |= {"binomial": "successes", "tweedie": "totals"}
_LIMITS = {"least_spread": 0.02, "least_shape": 2.1, "tail_gain": 0.1, "df": 4.0}
_LIMITS |= {"logit_reach": 10.0, "stretch_reach": 4.0, "fixed_share": 0.9}
_EMBEDDING, _MEAN_BOUND, _DISPERSION_BOUND = 4, 15.0, 8.0

#: An estimator's attributes, or a record's fields, with the records in them already upgraded.
Old = dict[str, Any]
#: A fit's predictors, its report, and its likelihood unless that is its family.
Parts = tuple[dict[str, Record], Record | None, Record | None]


def new(kind: str, /, **fields: Any) -> Record:
    return Record(kind, fields)


def upgraded(root: Any) -> Any:
    done: dict[int, Any] = {}
    # The passes of dropout share their weights.
    perceptrons: dict[int, Record] = {}

    def upgrade(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return type(item)(map(upgrade, item))
        if isinstance(item, dict):
            return {key: upgrade(value) for key, value in item.items()}
        if isinstance(item, Record) and id(item) not in done:
            old = {name: upgrade(value) for name, value in item.fields.items()}
            if "_weights" in old and "_layers" in old:
                old["_perceptron"] = perceptrons.setdefault(id(old["_weights"]), _perceptron(old))
            if old.get("_inherits"):
                old["_base_dispersion"] = item["base_"]["family_"]["dispersion"]
            done[id(item)] = _record(item.kind, old)
        return done[id(item)] if isinstance(item, Record) else item

    return upgrade(root)


def _record(kind: str, old: Old) -> Any:
    if kind in _LEARNER:
        return new("model", estimator=kind, learnt=_learnt(kind, old) if "family_" in old else None, **_given(old))
    if kind.endswith("_family"):
        link, dispersion = old.pop("link"), old.pop("dispersion")
        return new(
            "family",
            name=kind.removesuffix("_family"),
            link=link,
            dispersion=np.inf if dispersion == 1e200 else dispersion,
            shape=old,
        )
    return _CHANGED[kind](old) if kind in _CHANGED else Record(kind, old)


def _given(old: Old) -> dict[str, Any]:
    arguments = {name: value for name, value in old.items() if name in _ARGUMENTS.split()}
    others = {name: old[name] for name in old if name not in (*arguments, *_ESTIMATES.split()) and name[:1] != "_"}
    return {"arguments": arguments, "attributes": others or None}


def _without(old: Old, *names: str) -> Old:
    return {name: value for name, value in old.items() if name not in names}


def _roles(old: Old) -> Record:
    if (old["offset"] or "").startswith("~ "):
        return new("roles", **_without(old, "offset"), offset_formula=old["offset"].removeprefix("~ "))
    return new("roles", **old)


def _with_offset(roles: Record, offset: str | None) -> Record:
    return roles if "offset_formula" in roles.fields else new("roles", **roles.fields | {"offset": offset})


def _variable(old: Old) -> Record:
    options = dict(old["options"])
    is_computed = options.pop("computed", False)
    return new(
        "variable", column=old["column"], function=old["function"] or None, options=options, is_computed=is_computed
    )


def _shrinkage(old: Old) -> Record:
    name = {"cred": "cred", "smooth": "smoothness", "tuned": "lasso" if old["l1_ratio"] else "ridge"}[old["kind"]]
    return new("shrinkage", name=name, label=old["name"], **_without(old, "name", "kind"))


def _volumes(old: Old) -> Record:
    positions, volumes = ([pair[i] for pair in old["cells"].values()] for i in (0, 1))
    return new("volumes", axes=old["axes"], columns=list(old["cells"]), positions=positions, volumes=volumes)


def _numeric(variable: Record, ranks: Record | None) -> Record:
    return new("numeric", variable=variable, order=ranks and ranks["order"])


def _factors(old: Old) -> Old:
    return {"factors": [own for own, _ in old["factors"]], "take_new_levels": [allow for _, allow in old["factors"]]}


def _features(old: Old) -> Record:
    numbers, missing = [_numeric(*own[:2]) for own in old["numbers"]], [own[2] for own in old["numbers"]]
    return new("features", numbers=numbers, have_missing=missing, stand_ins=old["stand_ins"], **_factors(old))


def _encoder(old: Old) -> Record:
    quantities = []
    for own, owned in zip(old["quantities"], old["pieces"] > 0, strict=False):
        means, weights = old["pieces"][-2:, owned]
        pieces = {"piece_means": means, "piece_weight": float(weights[0]) if len(weights) else 0.0}
        kept = _without(own.fields, "variable", "ranks")
        quantities.append(new("quantity", number=_numeric(own["variable"], own["ranks"]), **kept, **pieces))
    return new("encoder", quantities=quantities, **_factors(old))


def _perceptron(old: Old) -> Record:
    layers = old["_layers"]
    widths = [layers["pieces"] + layers["slots"] * _EMBEDDING, *layers["hidden"], layers["outputs"]]
    shapes = [(layers["levels"], _EMBEDDING), *(shape for m, n in pairwise(widths) for shape in ((m, n), (1, n)))]
    flat = np.split(old["_weights"], np.cumsum([m * n for m, n in shapes])[:-1])
    parts = [own.reshape(shape) for own, shape in zip(flat, shapes, strict=True)]
    return new("perceptron", encoder=old["_encoder"], activation=layers["activation"], parts=parts)


def _table(old: Old, columns: Any, values: Any, is_series: bool | None = None) -> Record:
    labels = {"index": old["index"]["values"], "index_name": old["index"]["name"]}
    return new("table", columns=list(columns), values=values, is_series=is_series, **labels)


def _forecaster(old: Old) -> Record:
    same = (
        "name",
        "date_name",
        "calendar",
        "features",
        "end",
        "level",
        "last_outside",
        "usual_outside",
        "count",
        "range",
    )
    (mean, scale), fields = old["_spread"], {name: old[f"_{name}"] for name in same}
    past = new("past", on=old["on_"], mean=mean, scale=scale, mean_exposure=old["_exposure"], **fields)
    return new("forecaster", past=past, model=old["model_"], **_given(old))


_CHANGED: dict[str, Callable[[Old], Any]] = {
    "autoregression": _forecaster,
    "cells": lambda old: new("cells", **_without(old, "keys")),
    "census": _volumes,
    "credibility_tier": lambda old: new("tier", **_without(old, "observed")),
    "frame": lambda old: _table(old, old["columns"]["values"], old["values"]),
    "levels": lambda old: new("levels", **_without(old, "ends")),
    "linear": lambda old: new("linear", **_without(old, "mean")),
    "linear_predictor": lambda old: new("model_matrix", **old),
    "mixture_constants": lambda old: new("mixture_start", **_without(old, "limits"), extent=old["limits"]),
    "mixture_head": lambda old: new("mixture_head", **old, limits=new("mixture_limits", **_LIMITS)),
    "network_encoder": _encoder,
    "objects": lambda old: old["items"],
    "roles": _roles,
    "series": lambda old: _table(old, [old["name"]], [old["values"]], True),
    "set": lambda old: old["items"],
    "shrinkage": _shrinkage,
    "tariff": lambda old: new(
        "tariff", frequency=old["frequency"], severity=old["severity"], attributes=_given(old)["attributes"]
    ),
    "tree_features": _features,
    "trees": lambda old: old["text"],
    "variable": _variable,
}


def _learnt(kind: str, old: Old) -> Record:
    base, members = old["base_"], old.get("members_", [])
    if members:
        fitted = new(
            "blend",
            learner=_LEARNER[kind],
            members=[own["learnt"]["fitted"] for own in members],
            shares=old.get("_shares"),
        )
        weights = old.get("weights_")
        report = weights and new("shares", weights=dict(zip(weights["index"], weights["values"][0], strict=True)))
        return new("learnt", fitted=fitted, report=report, base=base, members=members)
    # Predictions followed these two even if a user had set them after the fit.
    old["roles_"] = _with_offset(old["roles_"], old.get("offset"))
    if kind in ("glm", "boosted_trees"):
        old["family_"] = new("family", **old["family_"].fields | {"dispersion": old["dispersion_"]})
    predictors, report, likelihood = _PARTS[kind](old)
    inputs = new(
        "inputs",
        count=old["n_features_in_"],
        names=old.get("feature_names_in_"),
        dates=old.get("_dates", ()),
        durations=(),
    )
    shared = {"roles": old["roles_"], "formula": old["_parsed"], "family": old["family_"], "inputs": inputs}
    own = {
        "base": base and base["learnt"]["fitted"],
        "likelihood": likelihood or old["family_"],
        "predictors": predictors,
    }
    return new(
        "learnt",
        fitted=new("regression", learner=_LEARNER[kind], **shared, **own),
        report=report,
        base=base,
        members=[],
    )


def _additive(matrix: Record, coefficients: np.ndarray, **others: Any) -> Record:
    usual = {"volumes": _volumes({"axes": {}, "cells": {}}), "aliased": np.zeros(0, dtype=np.int64), "credibility": {}}
    return new("additive", matrix=matrix, coefficients=coefficients, **usual | others)


def _glm(old: Old) -> Parts:
    z = {name: own["table"]["values"][own["table"]["columns"].index("Z")] for name, own in old["_levels"].items()}
    posterior = new(
        "posterior",
        covariance=old["_covariance"],
        scale=old["_scale"],
        strengths=old["lam_"],
        observations=old["_count"],
    )
    figures = old["_figures"] | {name: old[f"{name}_"] for name in ("deviance", "log_likelihood", "aic")}
    is_given = isinstance(old["dispersion"], int | float)
    report = new("statistics", figures=figures, edf=old["edf_"], levels=old["_levels"], dispersion_is_given=is_given)
    # A surrogate's errors and statistics were those of a fit to predictions, and meant nothing.
    own = {"posterior": posterior} if "approximation_" not in old else {}
    report = report if own else new("approximation", errors=old["approximation_"])
    mean = _additive(
        old["_predictor"], old["_beta"], volumes=old["_census"], aliased=old["_aliased"], credibility=z, **own
    )
    return {"mean": mean} | ({"dispersion": _additive(*old["_scatter"])} if old["_scatter"] else {}), report, None


def _stagewise(old: Old) -> Parts:
    report = new("boosting", steps=old["steps_"], deviance=old["deviance_"], path=old["_path"])
    return {"mean": _additive(old["_predictor"], old["_beta"], volumes=old["_census"])}, report, None


def _credibility(old: Old) -> Parts:
    family, roles = old["family_"], old["roles_"].fields
    has_prior = old["base_"] or roles.get("offset") or roles.get("offset_formula")
    shared = {"volumes": old["_census"], "prior_link": family["link"] if has_prior else None}
    if old["_slopes"]:
        lines = {name: old["_lines"][name] for name in ("centre", "scale", "coefficients", "errors")}
        mean = new(
            "lines", **shared, **lines, groups=old["_cells"][0], slope=old["_slopes"][0], z=old["_tiers"][0]["z"]
        )
    else:
        collective = {
            "mean": old["collective_"],
            "mean_error": old["_error"],
            "support": _SUPPORTS.get(family["name"], "positive"),
        }
        mean = new("hierarchy", **shared, **collective, groups=old["_cells"], tiers=old["_tiers"])
    method = (old["method"] or ("iterative" if old["_slopes"] else "buhlmann")).lower()
    method = "buhlmann_gisler" if method.startswith("b") else method
    report = new("structure", method=method, variances=old["variances_"], tables=old["_tables"])
    return {"mean": mean}, report, new("with_error", family=family)


def _trees(old: Old) -> Parts:
    shared, (mean, dispersion) = {"features": old["_features"], "bags": old["_bags"]}, old["_boosters"]
    predictors = {"mean": new("trees", **shared, boosters=mean, intercept=old["_shift"], unit=old["_unit"])}
    if dispersion:
        predictors["dispersion"] = new(
            "trees", **shared, boosters=dispersion, intercept=np.log(old["dispersion_"]), unit=1.0
        )
    return predictors, new("growth", rounds=old["rounds_"], importances=old["importances_"]), None


def _net(old: Old, **others: Any) -> Record:
    masks = old["_masks"] if any(isinstance(own, np.ndarray) for own in old["_masks"]) else None
    return new("net", perceptron=old["_perceptron"], masks=masks, **{"intercept": 0.0, "unit": 1.0} | others)


def _network(old: Old) -> Parts:
    bound = None if old["family_"]["link"]["name"] == "identity" else _MEAN_BOUND
    predictors = {"mean": _net(old, output=0, intercept=old["_shift"], unit=old["_unit"], bound=bound)}
    level, parts = np.log(old["family_"]["dispersion"]), []
    if old["_inherits"]:
        base = old["base_"]["learnt"]["fitted"]
        if "dispersion" in base["predictors"] or base["family"]["dispersion"] != old["_base_dispersion"]:
            flat = new("constant", value=np.log(base["family"]["dispersion"]))
            level, parts = level - np.log(old["_base_dispersion"]), [base["predictors"].get("dispersion", flat)]
    if old["dispersion"] and old["_layers"]["outputs"] == 2:
        parts.append(_net(old, output=1, bound=_DISPERSION_BOUND))
    if parts:
        predictors["dispersion"] = new("sum", parts=[new("constant", value=level), *parts])
    return predictors, new("epochs", history=old["history_"], best=old["best_epoch_"]), None


def _mdn(old: Old) -> Parts:
    likelihood = new("mixture", head=old["_head"], units=old["_units"], constants=old["_constants"])
    predictors = {"mean": new("constant", value=0.0), "mixture": _net(old)}
    return predictors, new("epochs", history=old["history_"], best=old["best_epoch_"]), likelihood


def _tempered(old: Old) -> Parts:
    return {"mean": new("tempered", temperature=old["temperature_"], intercept=old["_shift"])}, None, None


_PARTS: dict[str, Callable[[Old], Parts]] = {
    "boosted_trees": _trees,
    "cann": _network,
    "credibility": _credibility,
    "glm": _glm,
    "mdn": _mdn,
    "network": _network,
    "stagewise": _stagewise,
    "temperature_scaled": _tempered,
}
