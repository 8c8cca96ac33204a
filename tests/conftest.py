import matplotlib
import pytest
from hypothesis import settings
from sklearn.datasets import load_iris

from leanfit import LDA, QDA, GipsLDA, GipsMultQDA, GipsQDA, SpatialIFA
from leanfit.datasets import make_survey

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=[LDA, QDA, GipsLDA, GipsQDA, GipsMultQDA], ids=lambda kind: kind.__name__)
def classifier(request):
    return request.param


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture
def named_iris():
    bunch = load_iris(as_frame=True)
    names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    return bunch.data.set_axis(names, axis=1), bunch.target_names[bunch.target]


@pytest.fixture
def flowers(named_iris):
    """Iris as R has it."""
    X, y = named_iris
    names = ["Sepal.Length", "Sepal.Width", "Petal.Length", "Petal.Width"]
    return X.set_axis(names, axis=1).assign(Species=y)


@pytest.fixture(scope="session")
def survey():
    return make_survey(120, missing=0.05)


@pytest.fixture(scope="session")
def fitted_survey(survey):
    model = SpatialIFA(3, discrimination=survey.mask)
    return model.fit(survey.items, coords=survey.coords, covariates=survey.covariates)
