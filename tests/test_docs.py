import re

import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris

import leanfit
from tests.manual import PAGES, ROOT, run_page

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_examples_run_and_draw_the_pictures(page, tmp_path):
    run_page(page, tmp_path)
    shown = re.findall(r"images/([\w.]+)", page.read_text("utf-8"))
    assert {path.name for path in tmp_path.iterdir()} == set(shown)


@each_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_recipe_for_a_published_estimator_can_be_fitted(tmp_path):
    names = run_page(ROOT / "docs" / "from-r.md", tmp_path)
    recipes = {name: each for name, each in names.items() if isinstance(each, BaseEstimator)}
    survey, (X, y) = leanfit.datasets.make_survey(60), load_iris(return_X_y=True)
    spifa = recipes.pop("spifa").set_params(n_chains=1, n_warmup=50, n_draws=50)
    spifa.fit(survey.items, coords=survey.coords, covariates=survey.covariates)
    assert not spifa.posterior_["discrimination"].values[..., 0, 1:].any()
    assert len(recipes) == 6
    for model in recipes.values():
        assert (
            model.set_params(**{"k": 2} if hasattr(model, "k") else {}).fit(X, y).score(X, y) > 0.9
        )


def test_the_reference_covers_every_model_and_function():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in leanfit.__all__ if f":: leanfit.{name}\n" not in reference] == []
