import pytest

from sample_models import SAMPLES
from viz.page import parts
from viz.page.ids import Ids
from viz.page.panels import side
from viz.page.tour import STOPS, stop_of


@pytest.mark.parametrize("place", [*SAMPLES, *map(str, range(1, len(STOPS) + 1))])
def test_each_sample_opens_on_a_stage_and_a_tab_that_it_has(new_tab, place):
    sight = new_tab().do("tour", value=place).sight
    assert sight.stage.name == sight.view.stage
    assert [tab.children.lower() for tab in side.tabs(sight) if getattr(tab, "aria-selected") == "true"] == [
        sight.view.tab
    ]
    assert [node.op for node in sight.selected] == [stop_of(place).op] * bool(stop_of(place).op)
    assert side.side_panel(sight) and parts.surroundings(sight, False)[Ids.GUIDE]
