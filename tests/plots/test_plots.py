import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose

import ogive as og
from ogive import diagnostics, plots


@pytest.fixture(scope="module")
def fitted():
    """One level's name would be mathematics to Matplotlib."""
    data = og.datasets.simulate_motor(2000).assign(g=["a", "$b^$"] * 1000)
    return og.GLM("claims ~ age + g", family="poisson", exposure="exposure").fit(data), data


@pytest.mark.parametrize(
    ("name", "arguments", "column"),
    [
        ("pp", (), "observed"),
        ("qq", (), "residual"),
        ("lift", (), "actual"),
        ("actual_vs_expected", ("g",), "actual"),
        ("partial_dependence", ("g",), "mean"),
    ],
)
def test_a_plot_draws_its_table(fitted, name, arguments, column):
    table = getattr(diagnostics, name)(*fitted, *arguments)
    ax = getattr(plots, name)(table)
    ax.figure.canvas.draw()
    assert_allclose(ax.lines[0].get_ydata().astype(float), table[column])
    plt.close(ax.figure)
