import functools

import pytest

import jitgraph


@pytest.fixture(autouse=True)
def new_graph():
    jitgraph.reset_default_graph()


@pytest.fixture(params=["compiled", "interpreter"])
def backend(request, monkeypatch):
    """Runs a test once for each backend, which every `jitgraph.Session()` in it then has."""
    monkeypatch.setattr(jitgraph, "Session", functools.partial(jitgraph.Session, backend=request.param))
    return request.param
