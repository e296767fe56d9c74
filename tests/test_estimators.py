import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from hwlib import bayes, datasets, lasso, ridge
from hwlib.estimators import Lasso, LassoCV, Ridge, RidgeCV


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore::hwlib.linear.GridEdgeWarning")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("estimator", [Lasso, Ridge, LassoCV, RidgeCV])
def test_scikit_learns_own_checks(estimator, standardize):
    check_estimator(estimator(standardize=standardize))


@pytest.mark.parametrize(
    ("ours", "theirs", "alpha_per_lam"),
    [(Lasso(), linear_model.Lasso(tol=1e-12), 1 / (2 * 64)), (Ridge(), linear_model.Ridge(), 1)],
)
def test_grid_search_over_a_pipeline_matches_scikit_learn(ours, theirs, alpha_per_lam):
    data, lams = datasets.prostate(), np.array([0.1, 3, 30])

    def scores(model, name, values):  # each fold trains on 64 of the 96 rows
        pipeline = make_pipeline(StandardScaler(), model)
        search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__{name}": values}, cv=3)
        return search.fit(data.X[:96], data.y[:96]).cv_results_["mean_test_score"]

    expected = scores(theirs, "alpha", lams * alpha_per_lam)
    assert scores(ours, "lam", lams) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("estimator", "solver"), [(LassoCV, lasso), (RidgeCV, ridge)])
def test_cross_validated_estimators_are_the_functions(estimator, solver):
    data = datasets.prostate()
    X = pd.DataFrame(data.X, columns=data.names)
    expected = solver.cv(X, data.y, folds=5, standardize=True)
    for folds in ({"folds": 5}, {"cv": 5}):
        model = estimator(standardize=True, **folds).fit(X, data.y)
        assert model.lam_ == expected.lam and repr(model.result_) == repr(expected)
        assert model.predict(X) == pytest.approx(expected.fit.predict(X))


@pytest.mark.parametrize("estimator", [Lasso, RidgeCV])
def test_estimators_and_posteriors_pickle(estimator):
    data = datasets.prostate()
    for model in (estimator().fit(data.X, data.y), bayes.posterior(data.X, data.y, 1, 1, True)):
        assert (pickle.loads(pickle.dumps(model)).predict(data.X) == model.predict(data.X)).all()


def test_alpha_is_lam_over_twice_the_sum_of_the_weights():
    data, weights = datasets.prostate(), np.linspace(0.1, 9, 97)
    peer = linear_model.Lasso(30 / (2 * weights.sum()), tol=1e-12, max_iter=10**5)
    expected = peer.fit(data.X, data.y, weights).coef_
    assert Lasso(30, tol=1e-12).fit(data.X, data.y, weights).coef_ == pytest.approx(expected)
