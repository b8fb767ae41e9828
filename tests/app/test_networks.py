"""The network beside its map, the other seeds, and the map on the person's own T1."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from app import wording
from app.views.results.networks import TypicalMap
from ml_core.findings import Topic, error, warning
from ml_core.io.sources import Source
from ml_core.preprocess.derivatives import Derivatives
from ml_core.preprocess.images import Image
from ml_core.preprocess.settings import Settings
from ml_core.preprocess.writer import Writer
from ml_core.regions import AAL, PCC_MM
from ml_core.signals.networks import NETWORKS
from ml_core.signals.template import template
from ml_core.values import Inputs
from ml_core.workflow.networks import measure_networks
from tests.app.driver import pixels
from tests.app.panels.samples import choose, diagnosis, words
from tests.app.samples import write_image

HAND = NETWORKS["sensorimotor"].seed_mm
# From MNI space to this head's: smaller, and off centre by a different amount along each axis.
TO_HEAD = np.array([[0.9, 0, 0, 25], [0, 0.85, 0, -12], [0, 0, 0.9, 40], [0, 0, 0, 1]])


def in_head(mm):
    return TO_HEAD[:3, :3] @ mm + TO_HEAD[:3, 3]


@pytest.fixture(scope="module")
def person(run):
    return replace(run, age=20)


@pytest.fixture(scope="module")
def with_t1(person, tmp_path_factory):
    """The run, as if it had been normalised through a T1 that lies at `TO_HEAD`."""
    folder, brain = tmp_path_factory.mktemp("own"), template()
    t1 = write_image(folder / "t1.nii", 7 * brain.volume(0), TO_HEAD @ brain.affine)
    normalised = write_image(folder / "normalised.nii", brain.volume(0), brain.affine)
    coarse, writer = brain.volume(0)[::2, ::2, ::2], Writer(folder, None)
    mni = Image(coarse, brain.affine @ np.diag([2, 2, 2, 1]))
    head = Image(coarse, TO_HEAD @ mni.affine)
    for role, grid, other in (("t1_to_mni", mni, head), ("mni_to_t1", head, mni)):
        writer.displacement(role, PurePosixPath(f"{role}.nii.gz"), grid, other.points())
    fields = {role: folder / f"{role}.nii.gz" for role in ("t1_to_mni", "mni_to_t1")}
    derivatives = Derivatives(
        t1, Settings(), t1, t1, t1, normalised, None, None, (), 0, "", (), (), (), **fields
    )
    return replace(person, derivatives=derivatives, sources={"t1": Source.of(t1)})


def listed(user):
    box = user.window.centre.controls.picture
    return [box.itemText(row) for row in range(box.count())]


def test_the_strength_stands_beside_the_map_and_follows_the_one_list(user, person):
    user.adopt(person)
    panel, found = user.window.centre.beside, measure_networks(person).by_name
    assert wording.network_strength(found["default_mode"]) in words(panel)
    assert listed(user) == [*(n.title for n in NETWORKS.values()), "The scan", "Regional signals"]

    choose(user.window.centre.controls.picture, "Sensorimotor network")
    user.settle()
    assert user.slices.scene.heading[0].startswith("Sensorimotor network, over a standard brain")
    assert user.slices.scene.seed == user.cursor.position.value == HAND
    assert wording.network_strength(found["sensorimotor"]) in words(panel)
    assert user.session.decisions.value.seed == HAND
    user.session.workspace.set("quality")
    assert not panel.isVisible() and "Temporal SNR" in listed(user)
    assert "Visual network" not in listed(user)


@pytest.mark.parametrize("radiological", [False, True])
def test_the_typical_map_has_the_left_hand_on_the_left(user, person, radiological):
    user.session.preferences.radiological.set(radiological)
    user.adopt(person)
    choose(user.window.centre.controls.picture, "Sensorimotor network")
    user.settle()
    picture = pixels(user.window.findChild(TypicalMap))
    axial = picture[:, round(0.56 * picture.shape[1]) :]
    _, columns = np.nonzero((axial[..., 1] > 200) & (axial[..., 1] > axial[..., 2] + 40))
    assert (columns.mean() > axial.shape[1] / 2) == radiological


def test_the_last_persons_strength_is_gone_at_once_and_a_failed_run_gets_none(user, person):
    user.adopt(person)
    failed = (error("motion", "It moved too much.", Topic.RUN),)
    user.session.adopt(replace(person, inputs=Inputs(Path("other.nii")), findings=failed))
    assert "Strength" not in words(user.window.centre.beside)
    user.settle()
    shown = words(user.window.centre.beside)
    assert "It moved too much." in shown and "Strength" not in shown


def test_a_doubt_stands_beside_the_strength_until_an_answer_shows_it(user, person):
    task = warning("task_run", "It is a task.", Topic.RUN)
    user.adopt(replace(person, findings=(task,)))
    assert "It is a task." in words(user.window.centre.beside)
    user.session.results.add("consensus", diagnosis("consensus", 0.5, (task,)))
    assert words(user.window).count("It is a task.") == 1


def test_the_map_lies_on_the_t1_as_it_was_scanned(user, with_t1):
    user.adopt(with_t1)
    scene, in_mni = user.slices.scene, user.stack.shown[1].image
    t1, network = scene.layers[:2]
    assert scene.heading[0] == "Default mode network, over this person’s T1"
    assert t1.image.scan is with_t1.sources["t1"].scan()
    assert scene.seed == pytest.approx(in_head(PCC_MM), abs=0.1)
    centres = AAL.centres[:90]
    drawn = [network.image.value_at(in_head(mm), 0) for mm in centres]
    assert (
        np.corrcoef(np.nan_to_num([drawn, [in_mni.value_at(mm, 0) for mm in centres]]))[0, 1] > 0.9
    )

    angular = AAL.names.index("Angular_L")
    user.session.go_to_region(angular)
    assert user.slices.scene.position == pytest.approx(in_head(AAL.centres[angular]), abs=0.1)
    pane = user.slices.panes[2]
    mirrored = pane.point_of(in_head(AAL.centres[angular] * [-1, 1, 1]))
    user.click(user.slices, QPointF(mirrored))
    assert AAL.names[user.cursor.region.value] == "Angular_R"
    assert user.slices.scene.position == pytest.approx(pane.mm_at(mirrored), abs=1)


def test_a_t1_in_doubt_or_without_its_warp_is_not_passed_off_as_the_scan(user, with_t1):
    user.adopt(replace(with_t1, findings=(error("t1", "Another's.", Topic.ANATOMY),)))
    assert user.slices.scene.heading[0].endswith("a standard brain, not this person’s")
    unwarped = replace(with_t1.derivatives, mni_to_t1=Path("gone.nii.gz"))
    user.adopt(replace(with_t1, derivatives=unwarped))
    assert user.slices.scene.heading[0].endswith("T1, warped to a standard brain")
