import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from samehand.parallel import occupying_a_core, on_spare_cores


def test_steps_are_handed_over_only_once_a_core_falls_free():
    here = threading.current_thread()
    with ThreadPoolExecutor(2) as pool, occupying_a_core(), ExitStack() as other_page:
        other_page.enter_context(occupying_a_core())

        def step(number):
            if number == 1:
                other_page.close()
            return number, threading.current_thread() is here

        found = on_spare_cores(step, range(4), pool, 2)
    assert found == [(0, True), (1, True), (2, False), (3, False)]
