import pytest

from tests.annealing.cases import ESTIMATORS, make_case


@pytest.fixture(params=ESTIMATORS)
def case(request):
    return make_case(request.param)


@pytest.fixture(params=["swap", "gradient"])
def solver(request):
    return request.param
