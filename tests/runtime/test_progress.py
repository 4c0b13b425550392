from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from deform_studio.runtime.errors import Cancelled
from deform_studio.runtime.progress import report, watch


def test_reports_reach_the_innermost_watcher_of_their_thread():
    outer, inner = [], []
    with watch(lambda *told: outer.append(told)):
        with watch(lambda *told: inner.append(told)):
            report("inside", 0.5)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(report, "elsewhere").result()
        report("outside")
    report("unwatched")
    assert (outer, inner) == ([("outside", None)], [("inside", 0.5)])


def test_cancelling_stops_the_next_report_and_no_later_job():
    cancel = Event()
    with watch(cancel=cancel):
        report("running")
        cancel.set()
        with pytest.raises(Cancelled):
            report("stopping")
    report("another job")
