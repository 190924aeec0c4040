from hypothesis import given
from hypothesis import strategies as st

from tests.transport.wire import seeded
from tiendas.transport.resends import WINDOW, Window

STEPS = st.integers(-3, 3) | st.sampled_from([-WINDOW - 1, -WINDOW, 1 - WINDOW, WINDOW - 1, WINDOW])


@seeded(200)
@given(st.lists(STEPS | st.just(2**63), max_size=60))
def test_a_number_is_admitted_once_and_only_while_it_is_recent(steps):
    window, seen, number = Window(), set(), 0
    for step in steps:
        number = max(0, number + step)
        expected = number not in seen and number > max(seen, default=0) - WINDOW
        assert window.admit(number) == expected
        seen.add(number)
