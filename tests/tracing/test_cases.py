"""Everyday NumPy code, and NumPy's corner cases, against plain NumPy."""

import pytest

import jitgraph
from tests.tracing import edge_cases, idioms
from tests.tracing.support import assert_behaves, interpreted

NOT_WHOLE = {
    "subclass_masked_sum": "plain",
    "subclass_matrix_star": "plain",
    "argument_object_dtype": "plain",
    "alias_out_overlaps_input": "plain",
    "trace_errstate_raise": "plain",
    "trace_branch_on_data": "broken",
    "trace_loop_on_data": "broken",
}


@pytest.mark.parametrize("name", idioms.CASES)
def test_idiom(name, backend):
    function, make_args = idioms.CASES[name]
    strict = "[dynamic]" not in function.__doc__
    assert_behaves(jitgraph.function(function, backend=backend, strict=strict), make_args, exact=False)


@pytest.mark.parametrize("name", edge_cases.CASES)
def test_edge_case(name, backend):
    function, make_args = edge_cases.CASES[name]
    assert_behaves(jitgraph.function(function, backend=backend, strict=name not in NOT_WHOLE), make_args)


@pytest.mark.parametrize("name", NOT_WHOLE)
def test_outcome_of_what_is_not_whole(name):
    function, make_args = edge_cases.CASES[name]
    assert interpreted(function).explain(*make_args()).outcome == NOT_WHOLE[name]


@pytest.mark.parametrize("name", edge_cases.RAISES)
@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
def test_errors_are_numpys_own(name):
    function, make_args = edge_cases.CASES[name]
    with pytest.raises(edge_cases.RAISES[name]):
        interpreted(function)(*make_args())
