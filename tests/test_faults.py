"""A penalty that is 20% off inside a solver must fail the notebooks that teach that solver."""

import dataclasses

import matplotlib.pyplot as plt
import pytest
from shipped import cells, read

from hwlib import als, bayes, check, lasso, ridge


def spoil_lasso(patch, factor):
    solve = lasso.Problem.solve

    def spoilt(self, lams, *rest):
        return dataclasses.replace(solve(self, factor * lams, *rest), lams=lams)

    patch(lasso.Problem, "solve", spoilt)


def spoil_ridge(patch, factor):
    solve = ridge.solve
    patch(ridge, "solve", lambda design, lams, *rest: solve(design, factor * lams, *rest))


def spoil_leave_one_out(patch, factor):
    errors = ridge.leave_one_out.errors
    patch(ridge.leave_one_out, "errors", lambda spectrum, lams: errors(spectrum, factor * lams))


def spoil_bayes(patch, factor):
    root = bayes._square_root
    patch(
        bayes,
        "_square_root",
        lambda name, *rest: root(name, *rest) * factor ** ((name == "prior") / 2),
    )


def spoil_als(patch, factor):
    fit = als.fit

    def spoilt(R, factors, lam, *rest, **options):
        return dataclasses.replace(fit(R, factors, factor * lam, *rest, **options), lam=lam)

    patch(als, "fit", spoilt)


@pytest.mark.parametrize("factor", [0.8, 1.2])
@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        (spoil_lasso, "06_lasso_algorithm"),
        (spoil_lasso, "07_lasso_synthetic"),
        (spoil_lasso, "08_yelp"),
        (spoil_ridge, "09_prostate_ridge"),
        (spoil_leave_one_out, "09_prostate_ridge"),
        (spoil_bayes, "10_bayesian_regression"),
        (spoil_ridge, "11_dual_ridge"),
        (spoil_als, "12_als"),
    ],
)
def test_a_faulty_solver_fails_its_notebook(monkeypatch, spoil, name, factor):
    plt.switch_backend("agg")
    spoil(monkeypatch.setattr, factor)
    variables = {}
    with pytest.raises(check.CheckFailed):
        for cell in cells(read(name)):
            exec(cell.source, variables)
            plt.close("all")
