"""The pixels of the slices: sides, proportions, and what is laid over them."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from PySide6.QtGui import QColor
from scipy import ndimage
from scipy.spatial.transform import Rotation

from app.state.layers import Image, Layer
from app.state.presets import show_preset
from ml_core.regions import AAL
from ml_core.subject import Subject
from ml_core.values import Inputs, RegionalSeries, Scan
from tests.app.driver import pixels
from tests.app.samples import write_image


def pane_pixels(user, axis):
    frame = user.slices.panes[axis].frame.toRect()
    return pixels(user.slices)[frame.top() : frame.bottom(), frame.left() : frame.right()]


def bright_blobs(picture):
    """From left to right, without the lettering."""
    labels, _ = ndimage.label(picture[16:-16, 16:-16].min(axis=2) > 245)
    boxes = sorted(enumerate(ndimage.find_objects(labels), 1), key=lambda each: each[1][1].start)
    return [blob for n, box in boxes if (blob := labels[box] == n).sum() > 100]


def test_the_markers_lie_under_their_own_letters_in_both_conventions(user, shared_data):
    user.bare_slices()
    pictures = {}
    for name in ("mniLR", "mniRL"):
        user.open(shared_data / "formats" / "left_right" / f"{name}.nii.gz")
        user.cursor.move_to((0, 0, 18))
        user.stack.choose(["scan"], {"scan": {"levels": (0, 255)}})
        user.settle()
        for radiological in (False, True):
            assert user.session.radiological.value == radiological
            picture = pictures[name, radiological] = pane_pixels(user, 2)
            # The images have a large L and R drawn in them; the L's top is its thin stem.
            left, right = (blob[: len(blob) // 5].mean() for blob in bright_blobs(picture))
            marker_l, marker_r = (right, left) if radiological else (left, right)
            assert marker_l < 0.35 < 0.7 < marker_r
            user.press("Ctrl+L")
    for radiological in (False, True):
        np.testing.assert_array_equal(
            *(pictures[name, radiological] for name in ("mniLR", "mniRL"))
        )


@pytest.mark.parametrize(
    "matrix",
    [
        np.diag([-2.0, 2, 6]),
        Rotation.from_euler("xyz", (25, -15, 30), degrees=True).as_matrix() @ np.diag([2.0, 2, 4]),
        np.array([[0, 0, -3], [2, 0.8, 0], [0, -2, 0]]),
    ],
    ids=["thick", "oblique", "sheared and stored sideways"],
)
def test_a_ball_is_round_and_in_its_place(user, tmp_path, matrix):
    shape = np.rint(130 / np.linalg.norm(matrix, axis=0)).astype(int)
    affine = nib.affines.from_matvec(matrix, -matrix @ shape / 2)
    mm = nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    centre, radius = np.array([14.0, -10, 8]), 33
    ball = (np.linalg.norm(mm - centre, axis=-1) < radius).astype(np.float32)
    user.open(write_image(tmp_path / "ball.nii", ball, affine))
    user.bare_slices()
    user.stack.choose(["scan"], {"scan": {"levels": (0, 1)}})
    user.cursor.move_to(centre)
    for pane in user.slices.panes:
        (disc,) = bright_blobs(picture := pane_pixels(user, pane.axis))
        scale = abs(pane.to_screen.m11())
        assert np.array(disc.shape) / scale == pytest.approx([2 * radius] * 2, abs=5)
        row, column = ndimage.center_of_mass(picture.min(axis=2) > 245)
        expected = pane.point_of(centre) - pane.frame.topLeft()
        assert (column, row) == pytest.approx((expected.x(), expected.y()), abs=2 * scale)


def test_the_readout_gives_the_files_own_voxel_and_value(user, run, files):
    user.adopt(run)
    show_preset(user.session, "run")
    user.cursor.go_to_volume(7)
    user.cursor.move_to((-46, -62, 34))
    image = nib.load(files.mni)
    i, j, k = nib.affines.apply_affine(np.linalg.inv(image.affine), (-46, -62, 34)).astype(int)
    parts = [part.strip() for part in user.window.status.readout.text().split("·")]
    value = f"fMRI: {image.dataobj[i, j, k, 7]}"
    assert parts == ["x −46  y −62  z 34 mm", "Angular gyrus, left", f"voxel {i} {j} {k}", value]


def flat(value, volumes=1):
    stored = np.full((20, 20, 20, volumes), value, np.float32)
    stored[:2] = 100
    return Scan("flat", stored, nib.affines.from_matvec(4 * np.eye(3), (-38, -38, -38)))


@pytest.fixture
def plain(user, tmp_path):
    user.adopt(Subject("plain", Inputs(tmp_path / "plain.nii"), flat(50, 3), "native", tr=2))
    user.bare_slices()
    user.cursor.move_to((0, 0, 0))
    return user


def left_half():
    """On a grid of its own, which runs from right to left."""
    values = np.zeros((8, 8, 8))
    values[4:] = 1
    return Image.of(values, nib.affines.from_matvec(np.diag([-6, 6, 6]), (21, -21, -21)), "native")


def test_an_overlay_covers_its_own_side_and_hides_while_blind(plain):
    grey = plain.colour_at((-12, 0, 0))
    look = {"levels": (-1, 1), "threshold": (-0.5, 0.5), "from_results": True}
    plain.stack.show(Layer("push", "Push", left_half(), "diverging", **look))
    for _ in range(2):
        red, _, blue = plain.colour_at((-12, 0, 0))
        assert red > blue + 60
        assert (plain.colour_at((12, 0, 0)) == grey).all()
        plain.press("Ctrl+L")
    plain.cursor.move_to((-12, 0, 0))
    assert "Push: 1" in plain.window.status.readout.text()
    plain.session.preferences.blind.set(True)
    assert (plain.colour_at((-12, 0, 0)) == grey).all()
    assert "Push" not in plain.window.status.readout.text()
    assert "push" not in plain.slices.numbers()


def test_classes_are_coloured_and_named(plain):
    plain.stack.show(Layer("tissue", "Tissue", left_half(), classes={1: "grey matter"}))
    plain.cursor.move_to((-12, 0, 0))
    assert np.ptp(plain.colour_at((-12, 0, 0))) > 60
    assert np.ptp(plain.colour_at((12, 0, 0))) == 0
    assert "Tissue: grey matter" in plain.window.status.readout.text()


def test_an_outline_follows_the_edge_of_its_mask(plain):
    plain.stack.show(Layer("m", "Mask", left_half(), "labels", style="outline", colour="#ff00ff"))
    pane = plain.slices.panes[2]
    rows, columns = np.nonzero(
        (pane_pixels(plain, 2) == QColor("#ff00ff").getRgb()[:3]).all(axis=2)
    )
    first, last = (pane.point_of(mm) - pane.frame.topLeft() for mm in ((-24, 24, 0), (0, -24, 0)))
    box = columns.min(), rows.min(), columns.max(), rows.max()
    assert box == pytest.approx((first.x(), first.y(), last.x(), last.y()), abs=1.5)


def test_two_layers_are_compared_in_every_way(plain, qtbot):
    for name, value in (("before", 20), ("after", 80)):
        plain.stack.show(Layer(name, name, Image(flat(value), "native"), levels=(0, 100)))
    plain.stack.restyle("scan", visible=False)
    plain.cursor.go_to_volume(2)  # beyond their only volume

    def shade(mm=(10, 10, 0), half=0):
        return plain.colour_at(mm, half=half)[0]

    after, before = int(0.8 * 255), int(0.2 * 255)
    assert shade() == pytest.approx(after, abs=1)
    plain.press("K")
    assert shade() == pytest.approx(before, abs=1)
    plain.window.centre.controls.opacity.setValue(50)
    assert shade() == pytest.approx((before + after) / 2, abs=2)
    plain.stack.comparison.set("side_by_side")
    assert (shade(half=0), shade(half=1)) == pytest.approx((before, after), abs=1)
    plain.stack.comparison.set("checkerboard")
    assert (shade(), shade((-10, 10, 0))) == pytest.approx((before, after), abs=1)
    plain.stack.comparison.set("flicker")
    for wanted in (before, after):
        qtbot.waitUntil(lambda wanted=wanted: bool(abs(shade() - wanted) <= 1), timeout=20_000)
    plain.stack.comparison.set("difference")
    assert plain.window.status.readout.text().endswith("after − before: 60")


def test_an_image_without_contrast_is_drawn(user, tmp_path):
    for fill in (np.nan, 0, -5, 7, np.inf):
        scan = replace(flat(0), stored=np.full((20, 20, 20, 2), fill, np.float32))
        user.adopt(Subject("flat", Inputs(tmp_path), scan, "native", tr=2))
        low, high = user.stack.shown[0].shown_levels
        assert low < high
        assert pixels(user.window).any()
        assert "nan" not in user.window.status.readout.text().lower()


def test_a_series_is_painted_on_its_own_region(user, tmp_path):
    values = np.zeros((20, 116))
    values[5, AAL.names.index("Angular_L")] = 1
    values[5, AAL.names.index("Angular_R")] = -1
    user.adopt(
        Subject("s", Inputs(tmp_path), space="mni", tr=2, raw_series=RegionalSeries(values, 2))
    )
    user.bare_slices()
    show_preset(user.session, "regional_series")
    user.cursor.move_to((0, 0, 36))
    user.cursor.go_to_volume(5)
    (left_red, _, left_blue), (right_red, _, right_blue) = (
        user.colour_at((x, -62, 36)) for x in (-46, 46)
    )
    assert left_red > left_blue + 50
    assert right_blue > right_red + 50
