"""Format 2: every kind of record, and the type of each field. docs/model-file.md says what they mean.

`[t]` is a list, `{t}` a dict by name, and `a|b` either. A field whose type ends in `?` is optional, and is left out
when it is null. Only such fields, and new kinds, may be added without a new version.
"""

from ogive.terms.catalogue import BASES

_BASES = dict(own.record for own in BASES)

#: Names for sets of kinds.
GROUPS = {
    "basis": "|".join(_BASES),
    "fit": "regression|blend",
    "likelihood": "family|with_error|mixture",
    "predictor": "additive|hierarchy|lines|trees|net|constant|sum|tempered",
    "report": "statistics|approximation|structure|boosting|growth|epochs|shares",
}

_FIELDS = {
    # What is saved.
    "model": "estimator:text arguments:{value} learnt:learnt? attributes:{value}?",
    "learnt": "fitted:fit report:report? base:model? members:[model]",
    "tariff": "frequency:model severity:model attributes:{value}?",
    "forecaster": "arguments:{value} past:past model:model attributes:{value}?",
    "folds": "k:whole groups:text? time:text?",
    "training": "epochs:whole? batch_size:whole? learning_rate:number? validation:number patience:whole? "
    "averaging:number? bins:whole?",
    # Fits and likelihoods.
    "regression": "learner:text roles:roles formula:formula family:family inputs:inputs base:fit? "
    "likelihood:likelihood predictors:{predictor}",
    "blend": "learner:text members:[fit] shares:vector?",
    "roles": "response:text exposure:text? weights:text? offset:text? offset_formula:text?",
    "inputs": "count:whole names:[text]? dates:[text] durations:[text]",
    "family": "name:text link:link dispersion:number shape:{number|flag}",
    "link": "name:text",
    "with_error": "family:family",
    "mixture": "head:mixture_head units:mixture_units constants:mixture_start",
    "mixture_head": "kinds:[text] atoms:whole zero:flag tied:flag limits:mixture_limits",
    "mixture_limits": "least_spread:number least_shape:number tail_gain:number df:number logit_reach:number "
    "stretch_reach:number fixed_share:number",
    "mixture_units": "y:number centre:number exposure:number weights:number offset:number atoms:[number]",
    "mixture_start": "logits:matrix locations:matrix spreads:matrix follows:matrix free:matrix atoms:matrix "
    "extent:matrix",
    # Formulas and terms.
    "formula": "response:text? terms:[term_spec] intercept:flag text:text",
    "term_spec": "variables:[variable] shrinkage:shrinkage?",
    "variable": "column:text function:text? options:{value} is_computed:flag",
    "shrinkage": "name:text label:text lam:number? tau:number? l1_ratio:number",
    "model_matrix": "intercept:flag terms:[term]",
    "term": "spec:term_spec cells:cells? kept:flags contrasts:[whole] bases:[basis]",
    "cells": "factors:[levels] levels:positions",
    "levels": "variable:variable levels:names base:whole",
    "volumes": "axes:{axis} columns:[[text]] positions:[positions] volumes:[vector]",
    "axis": "values:names is_number:flag bands:names?",
    # Predictors.
    "additive": "matrix:model_matrix coefficients:vector volumes:volumes aliased:wholes posterior:posterior? "
    "credibility:{vector}",
    "posterior": "covariance:covariance scale:number strengths:{number} observations:number",
    "covariance": "grouped:positions others:wholes own:matrices gain:matrix|sparse core:matrix",
    "hierarchy": "volumes:volumes prior_link:link? groups:[cells] tiers:[tier] mean:number mean_error:number "
    "support:text",
    "tier": "variance:number z:vector complement:vector estimate:vector error:vector",
    "lines": "volumes:volumes prior_link:link? groups:cells slope:text centre:number scale:number "
    "coefficients:matrix errors:matrices z:vector",
    "trees": "features:features boosters:[text] bags:whole intercept:number unit:number",
    "features": "numbers:[numeric] have_missing:[flag] factors:[levels] take_new_levels:[flag] stand_ins:matrix",
    "numeric": "variable:variable order:[text]?",
    "net": "perceptron:perceptron output:whole? intercept:number unit:number bound:number? masks:[vector]?",
    "perceptron": "encoder:encoder activation:text parts:[matrix]",
    "encoder": "quantities:[quantity] factors:[levels] take_new_levels:[flag]",
    "quantity": "number:numeric edges:vector filler:number? frequent:vector piece_means:vector piece_weight:number",
    "constant": "value:number",
    "sum": "parts:[predictor]",
    "tempered": "temperature:number intercept:number",
    # Reports.
    "statistics": "figures:{number} edf:{number} levels:{level_report} dispersion_is_given:flag",
    "level_report": "table:table gradients:sparse",
    "approximation": "errors:{number}",
    "structure": "method:text variances:{number} tables:{table}",
    "boosting": "steps:whole deviance:number path:table",
    "growth": "rounds:{whole} importances:table",
    "epochs": "history:table best:whole",
    "shares": "weights:value",
    "table": "columns:[value] values:[value] index:value index_name:value? is_series:flag?",
    "sparse": "data:vector indices:wholes indptr:wholes shape:[whole]",
    # Forecasts.
    "past": "name:text date_name:text? calendar:calendar on:text features:series_features end:series_memory "
    "level:number last_outside:{number} usual_outside:{number} count:whole mean:number range:number scale:number "
    "mean_exposure:number",
    "calendar": "unit:text step:whole last:whole detail:text zone:text?",
    "series_features": "lags:[whole] windows:[whole] centre:number persistence:number size:number lift:number? "
    "bounds:[number]",
    "series_memory": "recent:[vector] means:matrix surprises:matrix sizes:matrix",
}
_FIELDS |= {kind: f"variable:variable has_missing:flag {fields}" for kind, fields in _BASES.items()}

#: Fields of one record that have an entry each for the same things.
PARALLEL = {
    "blend": ["members shares"],
    "encoder": ["factors take_new_levels"],
    "features": ["numbers have_missing", "factors take_new_levels"],
    "hierarchy": ["groups tiers"],
    "lines": ["coefficients errors"],
    "tier": ["z complement estimate error"],
}

SCHEMA = {kind: dict(field.split(":") for field in fields.split()) for kind, fields in _FIELDS.items()}
