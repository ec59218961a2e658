import pytest


@pytest.fixture(params=["compiled", "interpreter"])
def backend(request):
    return request.param
