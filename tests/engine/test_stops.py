from hypothesis import given
from hypothesis import strategies as st

from boltvoice.engine.stops import StopFilter


@given(st.lists(st.text("abc", max_size=4)), st.text("abc", min_size=1, max_size=4))
def test_text_ends_at_the_stop_however_it_is_split(pieces, stop):
    stops = StopFilter([stop])
    assert "".join(map(stops.feed, pieces)) + stops.flush() == "".join(pieces).split(stop)[0]
