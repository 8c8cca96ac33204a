"""Run a model of each kind on an installed leanfit, with no extras. `make test-wheel` does."""

import subprocess
import sys
from pathlib import Path

import leanfit
from leanfit import plot
from leanfit.datasets import load_landsat, make_sparse, make_survey

assert Path(leanfit.__file__).is_relative_to(sys.prefix), leanfit.__file__

landsat = load_landsat()
X, y = landsat.iloc[:, 16:20], landsat["cover"]
for classifier in leanfit.LDA(), leanfit.GipsQDA():
    assert classifier.fit(X, y).score(X, y) > 0.8
plot.covariance(classifier)[0, 0].figure.savefig("covariance.png")

sparse = make_sparse(k=4)
assert leanfit.FSARegressor(4).fit(sparse.X, sparse.y).selected_.tolist() == sparse.support.tolist()

survey = make_survey(100)
model = leanfit.SpatialIFA(3, discrimination=survey.mask)
leanfit.save(model.fit(survey.items, coords=survey.coords, covariates=survey.covariates), "survey")
assert leanfit.load("survey").converged_

landsat.to_csv("landsat.csv", index=False)
arguments = ["fit", "landsat.csv", "--target", "cover", "--model", "qda", "-o", "landsat"]
subprocess.run([Path(sys.executable).with_name("leanfit"), *arguments], check=True)
assert leanfit.load("landsat").score(landsat) > 0.8
print("The installed leanfit works.")
