"""Planted markers, from files in every axis order to the pixels of planes, mosaics and exports."""

from dataclasses import replace
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter
from scipy import ndimage
from scipy.spatial.transform import Rotation

from app.state.grid import Grid, plane_axes
from app.state.layers import Image, Layer
from app.state.sources import read_image
from app.views.slices.scene import Scene, render

pytestmark = pytest.mark.usefixtures("qapp")

ORDERS = [
    np.column_stack([axes, signs])
    for axes in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]
MARKER = (-25.0, 15.0, 5.0)  # left, front, up
SIZE = 480, 240
AREA = QRectF(0, 0, *SIZE)
MAGENTA = "#ff00ff"


def head(shape=(10, 12, 6), voxel_mm=10, turn=(0, 0, 0)):
    """Ones, with 100 in the voxels around `MARKER`."""
    matrix = Rotation.from_euler("xyz", turn, degrees=True).as_matrix() * voxel_mm
    affine = nib.affines.from_matvec(matrix, -matrix @ (np.array(shape) - 1) / 2)
    mm = nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    near = np.linalg.norm(mm - MARKER, axis=-1) < 9
    return nib.Nifti1Image(np.where(near, 100, 1).astype(np.float32), affine)


def in_memory(nifti):
    return Image.of(nifti.get_fdata(), nifti.affine, "native")


def rgb(scene):
    image = render(scene, *SIZE, scale=1).convertedTo(QImage.Format.Format_RGBA8888)
    return np.frombuffer(image.constBits(), np.uint8).reshape(*SIZE[::-1], 4)[..., :3].astype(int)


def markers(scene):
    """For each pane that shows magenta: its axis, and how far right and up of the middle it is."""
    marked = (rgb(scene) == (255, 0, 255)).all(axis=2)
    found = []
    for pane in scene.panes(AREA):
        box = pane.frame.toRect()
        inside = marked[box.top() : box.bottom(), box.left() : box.right()]
        if inside.any():
            row, column = ndimage.center_of_mass(inside)
            middle = pane.point_of((0, 0, 0)) - pane.frame.topLeft()
            offset = np.array([column - middle.x(), middle.y() - row]) / pane.scale
            found.append((pane.axis, *offset))
    return np.array(found)


def marker_layer(image, style="fill"):
    look = {"classes": {100: "marker"}, "colours": {100: MAGENTA}, "colour": MAGENTA}
    return Layer("marker", "Marker", image, style=style, **look)


@pytest.mark.parametrize("radiological", [False, True])
def test_left_is_left_in_all_48_axis_orders(tmp_path, radiological):
    x, y, z = MARKER
    x = -x if radiological else x
    wanted = np.array([(0, y, z), (1, x, z), (2, x, y)])
    base = Layer("base", "Base", in_memory(head((20, 24, 12), 5)))
    for number, order in enumerate(ORDERS):
        stored = head().as_reoriented(order)
        stored.to_filename(path := tmp_path / f"{number}.nii")
        # From a file it is turned as it is read; in memory it keeps its order, as an atlas does.
        image = read_image(path, "native") if number % 2 == radiological else in_memory(stored)
        style = "outline" if number % 3 == 0 else "fill"
        planes = Scene([base, marker_layer(image, style)], MARKER, radiological=radiological)
        np.testing.assert_allclose(markers(planes), wanted, atol=2)
        alone = [Layer("own", "Own", image), marker_layer(image)]
        mosaic = Scene(alone, mosaic=number % 3, radiological=radiological)
        np.testing.assert_allclose(markers(mosaic), wanted[[number % 3]], atol=3)


@pytest.mark.parametrize("radiological", [False, True])
@pytest.mark.parametrize("order", ORDERS[::7], ids=str)
def test_an_oblique_run_keeps_its_sides_in_its_own_slices(order, radiological):
    oblique = in_memory(head((20, 24, 14), 5, (20, -8, 10)).as_reoriented(order))
    layers = [Layer("run", "Run", oblique), marker_layer(in_memory(head()))]
    found = markers(Scene(layers, mosaic=2, radiological=radiological))
    assert len(found) and (found[:, 2] > 0).all()
    assert ((found[:, 1] > 15) if radiological else (found[:, 1] < -15)).all()


def test_a_mosaic_shows_an_oblique_slices_stripes_in_one_tile():
    nifti = head((20, 24, 14), 5, (20, 0, 0))
    voxels = np.ones(nifti.shape)
    voxels[::2, :, 8] = 100
    image = Image.of(voxels, nifti.affine, "native")
    scene = Scene([Layer("run", "Run", image), marker_layer(image)], mosaic=2, legend=False)
    marked = (rgb(scene) == (255, 0, 255)).all(axis=2)
    tile = scene.panes(AREA)[8].frame.toAlignedRect()
    inside = marked[tile.top() : tile.bottom() + 1, tile.left() : tile.right() + 1]
    assert len(scene.planes) == 14
    assert inside.sum() == marked.sum()
    assert ndimage.label(inside[-9])[1] == 10


@pytest.fixture
def written(monkeypatch):
    """The side letters that a scene writes, with the middle of each."""
    letters, original = [], QPainter.drawText

    def note(painter, area, flags, text):
        if text in tuple("LR?"):
            letters.append((text, painter.boundingRect(area, flags, text).center()))
        return original(painter, area, flags, text)

    monkeypatch.setattr(QPainter, "drawText", note)
    return letters


@pytest.mark.parametrize("radiological", [False, True])
@pytest.mark.parametrize("how", [{}, {"mosaic": 2}, {"mosaic": 1}, {"enlarged": 2}], ids=str)
def test_the_letter_l_stands_on_the_markers_side(written, how, radiological):
    image = in_memory(head())
    layers = [Layer("base", "Base", image), marker_layer(image)]
    scene = Scene(layers, MARKER, radiological=radiological, **how)
    rightwards = markers(scene)[-1, 1] > 0
    places = {letter: point.x() for letter, point in written[-2:]}
    assert (places["L"] > places["R"]) == rightwards == radiological


def test_neighbouring_planes_letters_are_level_and_not_read_as_a_pair(written):
    rgb(Scene([Layer("base", "Base", in_memory(head((10, 12, 10))))]))
    (_, coronal_right), (_, axial_left) = written[1:3]
    assert coronal_right.y() == axial_left.y() and axial_left.x() - coronal_right.x() > 45


@pytest.mark.parametrize("mosaic", [None, 2])
def test_unknown_sides_get_no_letters(written, mosaic):
    nifti = head()
    image = Image.of(nifti.get_fdata(), nifti.affine, "unknown", sides_known=False)
    rgb(Scene([Layer("base", "Base", image)], mosaic=mosaic))
    assert {letter for letter, _ in written} == {"?"}
    over = Scene([Layer("a", "Base", in_memory(nifti)), Layer("b", "Yours", image)])
    assert "Yours does not record which side is left" in over.heading[1]


def test_a_cut_takes_the_voxels_that_scipy_takes():
    rng = np.random.default_rng(1)
    for rotation, order in zip(Rotation.random(8, rng), ORDERS[3::6], strict=True):
        volume = nib.orientations.apply_orientation(rng.normal(size=(9, 11, 7)), order)
        affine = nib.affines.from_matvec(rotation.as_matrix() @ np.diag([2, 3, 4]), (5, -7, 3))
        grid = Grid.of(volume, affine)
        for axis in range(3):
            level = grid.bounds.mean(axis=0)[axis]
            cut = grid.cut(axis, level)
            flat = cut.corner + (np.argwhere(~cut.outside) + 0.5) * cut.pixel_mm
            mm = np.full((len(flat), 3), level)
            mm[:, plane_axes(axis)] = flat
            indices = nib.affines.apply_affine(np.linalg.inv(affine), mm).T
            expected = ndimage.map_coordinates(volume, indices, order=0, mode="nearest")
            assert (cut.of(volume)[~cut.outside] == expected).mean() > 0.99


@pytest.mark.parametrize("smooth", [False, True])
def test_a_two_sided_threshold_leaves_both_tails(smooth):
    ramp = np.broadcast_to(np.linspace(-4.5, 4.5, 10)[:, None, None], (10, 12, 6))
    base = Layer("base", "Base", in_memory(head()), levels=(200, 300))
    image = Image.of(ramp, head().affine, "native")
    statistic = Layer("z", "z", image, "hot_cold", (-6, 6), (-3, 2), smooth=smooth)
    scene = Scene([base, statistic], enlarged=2)
    picture, (pane,) = rgb(scene), scene.panes(AREA)
    points = (pane.point_of((x, 0, 0)) for x in (-33, -27, 17, 23))  # z is a tenth of x
    low, *hidden, high = (picture[int(point.y()), int(point.x())] for point in points)
    assert low[2] > low[0] + 80 and high[0] > high[2] + 80
    assert not np.any(hidden)


def test_a_figure_gains_pixels_and_keeps_its_layout():
    image = in_memory(head())
    scene = Scene([Layer("base", "Base", image), marker_layer(image)], MARKER)
    large = render(scene, *SIZE, scale=3)
    point = scene.panes(AREA)[2].point_of(MARKER) * 3
    assert (large.width(), large.height()) == (3 * SIZE[0], 3 * SIZE[1])
    assert large.pixelColor(point.toPoint()).name() == MAGENTA
    hidden = replace(scene, layers=[scene.layers[0], replace(scene.layers[1], visible=False)])
    assert not len(markers(hidden))
