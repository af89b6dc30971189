"""The peers that need PyTorch. Each prints its seconds and its test log score."""

import json
import sys

import numpy as np
import torch
from scipy import stats

from benchmarks.common import clock, matrices


def drn():
    from drn import MDN

    x, y, x_test, y_test = matrices("fremtpl2_severity")
    y, cut, quiet = y / 1000, int(0.8 * len(x)), {"enable_progress_bar": False, "enable_model_summary": False}
    timing = clock(lambda: MDN().fit(x[:cut], y[:cut], x[cut:], y[cut:], epochs=100, patience=10, **quiet), 0)
    density = timing.value.predict(x_test).log_prob(torch.tensor(y_test.to_numpy("float32") / 1000))
    return timing.best, np.log(1000) - density.mean().item()


def lightgbmlss(name):
    import lightgbm
    from lightgbmlss.distributions import Gamma, Gaussian
    from lightgbmlss.model import LightGBMLSS

    x, y, x_test, y_test = matrices(name)
    sizes, cut = name == "fremtpl2_severity", int(0.85 * len(x))
    scale, order = 1000 if sizes else 1, np.random.default_rng(0).permutation(len(x))

    def fit():
        model = LightGBMLSS(Gamma.Gamma() if sizes else Gaussian.Gaussian())
        train, check = (
            lightgbm.Dataset(x.iloc[rows], y.iloc[rows].to_numpy() / scale) for rows in (order[:cut], order[cut:])
        )
        stop = lightgbm.early_stopping(30, verbose=False)
        # Without the cap on a step, its normal model diverges.
        model.train(
            {"verbosity": -1, "learning_rate": 0.05, "max_delta_step": 1}, train, 3000, [check], callbacks=[stop]
        )
        return model

    timing = clock(fit, 1)
    a, b = timing.value.predict(x_test, pred_type="parameters").to_numpy(float).T
    return timing.best, -(stats.gamma(a, scale=scale / b) if sizes else stats.norm(a, b)).logpdf(y_test).mean()


torch.manual_seed(0)
seconds, log_score = {"drn": drn, "lightgbmlss": lightgbmlss}[sys.argv[1]](*sys.argv[2:])
print(json.dumps({"seconds": seconds, "log_score": float(log_score)}))
