import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

import deform_studio as ds
from deform_studio.document.core.document import Document
from deform_studio.gui.viewport.canvas import CameraLink
from deform_studio.gui.viewport.display_menu import DisplayButton
from deform_studio.gui.viewport.outline import OutlineTool
from deform_studio.gui.viewport.view import View
from deform_studio.gui.widgets.basics import holding, row

LEFT, SURVEY = Qt.MouseButton.LeftButton, np.array([6e5, 5e6, 100])


@pytest.fixture
def carport():
    """A roof 4 above the middle of 20 × 20 of ground, which is scanned beneath it too."""
    x, y = np.mgrid[-10:10:101j, -10:10:101j].reshape(2, -1)
    ground = np.c_[x, y, 0 * x]
    points = np.vstack([ground, ground[np.abs(ground).max(axis=1) < 4] + [0, 0, 4]])
    classes = np.where(points[:, 2] > 0, 6, 2).astype(np.uint8)
    return ds.Cloud(points + SURVEY, fields={"classification": classes})


@pytest.fixture
def view(qtbot, carport):
    window = holding(layout := row())
    view = View(Document(lambda call: call()), CameraLink(window))
    layout.addWidget(view)
    window.resize(500, 400)
    with qtbot.waitExposed(window):
        window.show()
    view.show_shape(carport)
    view.frame_afresh()
    yield view
    view.canvas.shut_down()
    window.close()


@pytest.fixture
def panel(view):
    view.header.addWidget(button := DisplayButton(view))
    button.panel.refresh()
    return button.panel


def picture(view):
    image = view.canvas.grabFramebuffer()
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)
    return pixels[..., 2::-1].astype(int)


def covered(view):
    pixels = picture(view)
    return np.abs(pixels - pixels[0, 0]).max(axis=2) > 20


def from_above(view):
    view.canvas.link.look_from(view.canvas.link.camera.seen_from("Top"))
    return picture(view)


def test_a_new_shape_fills_the_view_in_spite_of_a_far_outlier(view, carport):
    view.show_shape(ds.Cloud(np.vstack([carport.points, [0, 0, 0]])))
    view.frame_afresh()
    across = covered(view).any(axis=0)
    assert 0.85 < across.mean() < 0.98 and not (across[0] or across[-1])


@pytest.mark.parametrize("level", [0, 12, 255])
def test_a_roof_stands_out_from_ground_of_the_same_colour(view, carport, level):
    colours = np.full((len(carport.points), 3), level, np.uint8)
    view.show_shape(carport.with_fields(colour=colours))
    view.set_colour_by("field:colour")
    grey = from_above(view).mean(axis=2)
    line = grey[len(grey) // 2 - 5 : len(grey) // 2 + 5].mean(axis=0)
    middle = len(line) // 2
    assert line[middle] > grey[0, 0] + 15
    assert line[middle : middle + 120].min() < 0.75 * line[middle]


def test_a_click_gives_the_values_of_the_point_in_front(view, qtbot):
    view.inspects = True
    from_above(view)
    qtbot.mouseClick(view.canvas, LEFT)
    assert view.probe.isVisible()
    assert (view.probe.lines["z"], view.probe.lines["classification"]) == ("104.000", "6 Building")
    qtbot.mouseClick(view.canvas, LEFT, pos=QPoint(2, 2))
    assert not view.probe.isVisible()


def test_a_slice_hides_points_from_the_eye_and_from_clicks(view, panel):
    from_above(view)
    whole = covered(view).mean()
    panel.axis.buttons[2].click()
    panel.position.handle.setValue(panel.position.handle.maximum())
    assert panel.position.reading.text() == "z = 104"
    assert covered(view).mean() == pytest.approx(0.18 * whole, rel=0.2)
    panel.position.handle.setValue(0)
    picture(view)
    assert view.scene.pick(view.canvas.width() / 2, view.canvas.height() / 2).point[2] == 100


def test_the_map_the_range_and_the_point_size_reach_the_picture(view, panel):
    panel.colour_by.choose("height")
    panel.colour_map.choose("gray")
    panel.shaded.click()
    roof = from_above(view)[180, 245]
    assert roof.min() == roof.max() > 220
    panel.high.setText("140")
    panel.high.editingFinished.emit()
    assert (view.colour_bar.scale.low, view.colour_bar.scale.high) == (100, 140)
    assert picture(view)[180, 245].max() < 110
    whole = covered(view).mean()
    panel.point_size.handle.setValue(0)
    assert covered(view).mean() < 0.5 * whole


@pytest.mark.parametrize(("through", "classes"), [(False, {6}), (True, {2, 6})])
def test_a_brush_reaches_what_is_hidden_only_if_asked(view, carport, qtbot, through, classes):
    selections = []
    OutlineTool(view.canvas, "brush", selections.append)
    from_above(view)
    qtbot.mouseClick(view.canvas, LEFT)
    selected = carport.take(selections[0](carport.points, through=through))
    assert set(selected.fields["classification"]) == classes
    assert np.abs(selected.points - SURVEY)[:, :2].max() < 2


def test_another_shape_shares_the_view(view, carport):
    view.show_others([carport.with_points(carport.points + np.array([30, 0, 0]))])
    from_above(view)
    width, height = view.canvas.width(), view.canvas.height()
    picked = [view.scene.pick(x * width, height / 2).layer for x in (0.2, 0.8)]
    assert picked == ["shape", "other 0"]


def test_degrees_are_drawn_as_metres(view, carport):
    in_metres = covered(view)
    degrees = (carport.points - SURVEY) / [111_200 * np.cos(np.radians(60)), 111_200, 1]
    metadata = {"coordinate_system": "EPSG:4326"}
    view.show_shape(ds.Cloud(degrees + np.array([10, 60, 0]), metadata=metadata))
    view.frame_afresh()
    assert (covered(view) != in_metres).mean() < 0.01


def test_zooming_into_a_huge_cloud_shows_every_point_in_sight(view, carport, qtbot, monkeypatch):
    monkeypatch.setattr("deform_studio.rendering.drawing.layer.POINTS_AT_REST", 2000)
    view.show_notice("")
    view.show_shape(carport)
    from_above(view)
    link, layer = view.canvas.link, view.scene.layers["shape"]
    link.set_camera(link.camera.zoomed(6))
    picture(view)
    qtbot.waitUntil(lambda: layer.detail is not None, timeout=60_000)
    middle = np.flatnonzero(np.abs(carport.points - SURVEY)[:, :2].max(axis=1) < 1.5)
    assert len(layer.detail.indices) < 2000 and np.isin(middle, layer.detail.indices).all()
    link.fit()
    picture(view)
    assert layer.detail is None
