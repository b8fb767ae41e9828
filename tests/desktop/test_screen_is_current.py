"""After each change of person or of results, the X server has what the program would paint now.

`grab()` paints afresh, so tests within the process cannot see a window that was left stale.
"""

import shutil

import numpy as np
import pytest

from ml_core.workflow.demo import network_signals
from tests.desktop.screen import PROGRAMS, REPAINT_PATIENCE_S, Desktop, wait_for


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """A cohort table, beside each person's regional series."""
    folder, rows = tmp_path_factory.mktemp("people"), ["subject,path,tr,age,sex"]
    for seed, name in enumerate(("ann", "bob", "cat")):
        np.save(folder / f"{name}.npy", network_signals(np.random.default_rng(seed), 120))
        rows.append(f"{name},{name}.npy,2,{10 + seed},F")
    (folder / "cohort.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        pytest.fail(f"These tests need {', '.join(missing)}, which `make test` installs.")
    with Desktop(tmp_path_factory.mktemp("desktop")) as made:
        yield made


def current_screen(desktop, name=None):
    """Waits for this person, checks the screen against a fresh painting, and returns the slices."""
    if name is not None:
        desktop.wait(f"bool(session.subject) and {name} and window.isActiveWindow()")
    desktop.settle()
    wait_for(lambda: not desktop.stale_pixels(), "a repaint", REPAINT_PATIENCE_S)
    return desktop.picture(desktop.ask("box(window.slices)")).tobytes()


def named(name):
    return f"session.subject.name == {name!r}"


def test_results_arrive_and_leave_with_the_person_opened_by_dialog(desktop, people):
    desktop.start(people / "ann.npy", "--tr", 2)
    ann = current_screen(desktop, named("ann"))
    panel = "box(window.panels['Diagnoses'])"
    unanswered = desktop.picture(desktop.ask(panel))
    desktop.ask("session.run_models(['connectome'])")
    desktop.wait("bool(session.results.by_model['connectome'].probabilities) if "
                 "session.results.by_model else False")  # fmt: skip
    current_screen(desktop)
    answered = desktop.picture(desktop.ask(panel))
    assert answered != unanswered

    seen = {ann}
    for name in ("bob", "cat"):
        desktop.press("ctrl+o")
        desktop.choose_file(people / f"{name}.npy")
        seen.add(current_screen(desktop, named(name)))
        assert desktop.picture(desktop.ask(panel)) != answered
    assert len(seen) == 3


def test_next_and_previous_show_each_run_of_a_study(desktop, people):
    desktop.start(people / "cohort.csv")
    if not desktop.ask("bool(session.subject)"):
        desktop.press("n")
    seen = {"ann": current_screen(desktop, named("ann"))}
    for key, name in 2 * [("n", "bob"), ("n", "cat"), ("p", "bob"), ("p", "ann")]:
        desktop.press(key)
        slices = current_screen(desktop, named(name))
        assert seen.setdefault(name, slices) == slices
    assert len(set(seen.values())) == 3


def test_the_demo_takes_the_place_of_a_person(desktop, people):
    desktop.start(people / "ann.npy", "--tr", 2)
    ann = current_screen(desktop, named("ann"))
    desktop.click("File", "Open the demo")
    assert current_screen(desktop, "session.subject.synthetic") != ann


def test_dicom_takes_the_place_of_a_person(desktop, people, shared_data):
    desktop.start(people / "ann.npy", "--tr", 2)
    ann = current_screen(desktop, named("ann"))
    desktop.press("ctrl+d")
    desktop.choose_file(shared_data / "formats" / "dicom" / "siemens_mosaic_axasc35")
    assert current_screen(desktop, "session.subject.scan is not None") != ann
