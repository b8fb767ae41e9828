"""A worklist of 2,000 cases, and the opening of a case that is ready."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks.data import SHARED
from benchmarks.table import Row
from ml_core.cases.recalling import cases_in
from ml_core.cases.store import CaseStore
from ml_core.files import data_folder
from ml_core.values import Inputs

CASES = 2000
PHILIPS = SHARED / "scans" / "studyforrest_philips_raw" / "sub-02_task-oneback_bold.nii.gz"


def rows() -> Iterator[Row]:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from app import launch
    from app.chrome.worklist import WorklistPage
    from app.state.preferences import Preferences

    application, store = launch.start_application(), CaseStore(data_folder() / "many")
    [case] = cases_in(store, Inputs(SHARED / "formats" / "dicom" / "ge" / "dicom"))
    for number in range(CASES):
        store.create(replace(case, key=f"{number:032}", added=number))
    window = launch.open_window(Preferences(), (1366, 768), store)
    session, worklist = window.session, window.worklist
    assert worklist is not None

    def seconds(act: Callable[[], object], is_done: Callable[[], object]) -> float:
        start = time.perf_counter()
        act()
        while not is_done():
            application.processEvents()
            time.sleep(0.001)
        window.repaint()
        return time.perf_counter() - start

    listed = seconds(lambda: launch.show(window), lambda: worklist.cases.identities)
    named = listed + seconds(lambda: None, lambda: len(worklist.cases.identities) == CASES)
    page = window.findChildren(WorklistPage)[0]
    found = seconds(lambda: page.search.setText("nobody"), lambda: not page.model.keys)
    ours = f"{listed:.2f} s to the first names, {named:.1f} s to all"
    yield Row(f"a worklist of {CASES:,} cases", ours, "", "1 s to the first", listed <= 1)
    yield Row("finding a name in it", f"{1000 * found:.0f} ms", "", "50 ms", found <= 0.05)

    def has_answers() -> bool:
        return len(session.results.by_model) == len(session.model_names) and not session.busy

    window.opener.open([Inputs(PHILIPS, age=60)])
    seconds(session.run_models, has_answers)
    key, opened = session.case, []
    for is_in_memory in (True, False):
        seconds(window.show_worklist, lambda: session.jobs.idle)
        if not is_in_memory:
            worklist.drop_memory()
        opened.append(seconds(lambda: worklist.open(key), has_answers))
    window.close()
    ours = "{:.2f} s; {:.1f} s if it is no longer in memory".format(*opened)
    yield Row("a ready case (raw run and T1) to its answers", ours, "", "0.5 s", opened[0] <= 0.5)
