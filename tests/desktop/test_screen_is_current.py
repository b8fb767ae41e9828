"""After each change of person or of results, the X server has what the program would paint now.

`grab()` paints afresh, so tests within the process cannot see a window that was left stale.
"""

import numpy as np
import pytest

from ml_core.workflow.demo import network_signals
from tests.desktop.screen import REPAINT_PATIENCE_S, wait_for


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """A cohort table, beside each person's regional series."""
    folder, rows = tmp_path_factory.mktemp("people"), ["subject,path,tr,age,sex"]
    for seed, name in enumerate(("ann", "bob", "cat")):
        np.save(folder / f"{name}.npy", network_signals(np.random.default_rng(seed), 120))
        rows.append(f"{name},{name}.npy,2,{10 + seed},F")
    (folder / "cohort.csv").write_text("\n".join(rows))
    return folder


def current_screen(desktop, who="True"):
    """Waits for this person, checks the screen against a fresh painting, and returns its parts."""
    desktop.wait(f"bool(session.subject) and {who} and window.isActiveWindow()")
    desktop.settle()
    wait_for(lambda: not desktop.stale_pixels(), "a repaint", REPAINT_PATIENCE_S)
    parts = ("window.banner.name", "window.slices", "window.docks.by_title['Diagnoses']")
    return [desktop.picture(desktop.ask(f"box({part})")).tobytes() for part in parts]


def named(name):
    return f"session.subject.name == {name!r}"


def differences(first, second):
    return [each != other for each, other in zip(first, second, strict=True)]


def test_results_leave_and_return_with_the_person_opened_by_dialog(desktop, people):
    desktop.start(people / "ann.npy", "--tr", 2)
    unanswered = current_screen(desktop, named("ann"))
    desktop.ask("session.run_models(['connectome'])")
    screen = current_screen(desktop, "'connectome' in session.results.by_model")
    assert desktop.ask("bool(session.results.by_model['connectome'].probabilities)")
    assert differences(unanswered, screen) == [False, False, True]

    answers = screen[2]
    for name in ("bob", "cat", "ann"):
        desktop.press("ctrl+o")
        desktop.choose_file(people / f"{name}.npy")
        before, screen = screen, current_screen(desktop, named(name))
        assert differences(before, screen)[:2] == [True, True]
        assert (screen[2] == answers) == (name == "ann")  # her case opens as it was left


def test_next_and_previous_show_each_run_of_a_study(desktop, people):
    desktop.start(people / "cohort.csv", "--workspace", "review")
    if not desktop.ask("bool(session.subject)"):
        desktop.press("n")
    seen = {"ann": current_screen(desktop, named("ann"))[:2]}
    for key, name in 2 * [("n", "bob"), ("n", "cat"), ("p", "bob"), ("p", "ann")]:
        desktop.press(key)
        screen = current_screen(desktop, named(name))[:2]
        assert seen.setdefault(name, screen) == screen
    assert all(len(set(part)) == 3 for part in zip(*seen.values(), strict=True))


def test_the_demo_opens_from_the_start_page_and_gives_way_to_a_person(desktop, people):
    desktop.start()
    desktop.click("Try the demo")
    demo = current_screen(desktop, "session.subject.synthetic")
    desktop.click("Open", "Open a scan")
    desktop.choose_file(people / "ann.npy")
    ann = current_screen(desktop, named("ann"))
    assert differences(demo, ann)[:2] == [True, True]
    desktop.click("File", "Open the demo")
    assert current_screen(desktop, "session.subject.synthetic")[0] == demo[0]


def test_dicom_takes_the_place_of_a_person(desktop, people, shared_data):
    desktop.start(people / "ann.npy", "--tr", 2)
    ann = current_screen(desktop, named("ann"))
    desktop.press("ctrl+d")
    desktop.choose_file(shared_data / "formats" / "dicom" / "siemens_mosaic_axasc35")
    dicom = current_screen(desktop, "bool(session.subject.dicom_study)")
    assert differences(ann, dicom)[:2] == [True, True]
    desktop.press("h")
    assert current_screen(desktop, "window.windowTitle() == 'boldscope'")[0] != dicom[0]
