from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiler.errors import BadInput
from viz.page.view import View

NAMES = st.text(min_size=1)


@given(model=NAMES, fetch=st.lists(NAMES).map(tuple), rewrite=st.integers(0, 10**6), removed=st.booleans())
def test_a_view_survives_its_url(model, fetch, rewrite, removed):
    view = View(model=model, fetch=fetch, rewrite=rewrite, removed=removed)
    assert View.from_query(view.to_query(for_url=True), is_url=True) == view


def test_the_url_leaves_out_what_only_this_server_knows():
    view = View(model="m.onnx", revision="7", run="abc", notice="oops")
    assert view.to_query(for_url=True) == "model=m.onnx"
    assert View.from_query(view.to_query()) == view
    assert View.from_query(view.to_query(), is_url=True) == replace(View(), model="m.onnx")


def test_malformed_parameters_are_ignored():
    assert View.from_query("?rewrite=x&radius=-1&nothing=1&options=2&tab=run") == View(tab="run")


def test_a_newer_url_is_refused():
    with pytest.raises(BadInput, match="newer"):
        View.from_query("v=2&model=m.onnx")
