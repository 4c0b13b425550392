import os

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication, QInputDialog, QMenu

import deform_studio as ds
from deform_studio.document.by_example.state import ExampleState, edit
from deform_studio.geometry.procedural import make_shape
from deform_studio.gui.compare_dialog import CompareDialog
from deform_studio.gui.shell.palette import CommandPalette
from deform_studio.gui.shell.table_dialog import TableDialog
from deform_studio.gui.widgets import dialogs
from deform_studio.rendering.drawing.layer import POINTS_IN_MOTION


@pytest.fixture
def window(open_window, settle):
    """With no prompt, so that nothing is predicted."""
    window = open_window()
    edit(window.document, "Choose prompt", task="pair")
    settle(window)
    return window


def test_a_bad_file_gives_a_plain_message_and_the_window_carries_on(window, settle, tmp_path):
    (tmp_path / "&amp; scan.ply").write_text("ply\nformat ascii 1.0\nelement vertex 9\n")
    query = window.workspace.views.query.shape
    window.open([tmp_path / "&amp; scan.ply"])
    settle(window)
    assert window.toast.isVisible() and "&amp; scan.ply" in window.toast.text.text()
    assert window.toast.text.textFormat() == Qt.TextFormat.PlainText
    assert window.workspace.views.query.shape is query


def test_unusable_names_get_a_message(window, settle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ds.write(tmp_path / "~scan.xyz", ds.Cloud(np.eye(3)))
    window.open(["x" * 300 + ".ply", "~scan.xyz"])
    settle(window)
    assert window.document.library[-1].name == "~scan.xyz"
    assert "name too long" in window.messages[-1].text


def test_a_settings_folder_that_cannot_be_written_is_reported(window, tmp_path):
    (tmp_path / "data").touch()
    window.files.offer_recovery()
    window.files.write_spare()
    assert window.messages[-1].text.startswith("No recovery copies can be kept")


def test_a_destination_is_refused_before_the_work(window, answer_dialogs, monkeypatch, tmp_path):
    said = []
    monkeypatch.setattr(dialogs, "ask", lambda parent, title, text, *_: said.append(text))
    answer_dialogs(tmp_path / "missing" / "scan.ply")
    assert dialogs.ask_save(window, "Export", "scan.ply", {"PLY": (".ply",)}) is None
    assert "missing" in said[0]


def test_an_ambiguous_table_is_asked_about_once_for_all_like_it(window, settle, tmp_path):
    rows = np.c_[
        np.random.default_rng(0).integers(0, 9, 30), np.random.default_rng(1).random((30, 3))
    ]
    for name in ("a.txt", "b.txt"):
        np.savetxt(tmp_path / name, rows, "%d %.3f %.3f %.3f")
    window.open([tmp_path / "a.txt", tmp_path / "b.txt"])
    settle(window)
    (dialog,) = window.findChildren(TableDialog)
    assert dialog.grid.item(0, 0).text() == str(int(rows[0, 0]))
    for axis, column in zip(dialog.axes, (3, 2, 4), strict=True):
        axis.choose(column)
    dialog.open_button.click()
    settle(window)
    for entry in window.document.library[-2:]:
        np.testing.assert_allclose(entry.shape.points, rows[:, [2, 1, 3]], atol=1e-3)
    window.menus.commands["Prompt: Move"].trigger()
    settle(window)
    window.menus.commands["Copy as Python"].trigger()
    assert "columns='3,2,4'" in QApplication.clipboard().text()


def test_a_part_opens_in_simulate_and_a_scan_in_by_example(open_window, qtbot, tmp_path):
    ds.write(tmp_path / "part.stl", make_shape("bracket", 4))
    ds.write(tmp_path / "scan.xyz", ds.Cloud(np.random.default_rng(0).random((50, 3))))
    window = open_window()

    def opens_in(name):
        window.library.select(None)
        window.open([tmp_path / name])
        qtbot.waitUntil(lambda: window.library.selected is not None, timeout=180_000)
        return next(tab for tab, button in window.tabs.buttons.items() if button.isChecked())

    assert [opens_in("part.stl"), opens_in("scan.xyz")] == ["Simulate", "By example"]
    window.tabs.buttons["By example"].click()
    assert opens_in("part.stl") == "By example"


def test_the_device_can_be_chosen_and_is_remembered(
    window, open_window, settle, qtbot, monkeypatch
):
    monkeypatch.setenv("DEFORM_STUDIO_DEVICE", "auto")
    next(a for a in window.device.menu().actions() if a.text() == "CPU").trigger()
    settle(window)
    assert os.environ["DEFORM_STUDIO_DEVICE"] == "cpu"
    monkeypatch.setenv("DEFORM_STUDIO_DEVICE", "auto")
    second = open_window()
    edit(second.document, "Choose prompt", task="pair")
    qtbot.waitUntil(second.device.isVisible, timeout=60_000)
    assert os.environ["DEFORM_STUDIO_DEVICE"] == "cpu"


def test_own_files_are_offered_first_and_long_menus_are_grouped(window, settle):
    window.document.add(ds.Cloud(np.eye(3)), "mine.ply", "Files")
    settle(window)
    assert window.workspace.query.itemText(0) == "mine.ply"
    (menu,) = (m for m in window.menus.bar.findChildren(QMenu) if m.title() == "Workspace")
    assert len(menu.actions()) < 10 and "Prompt: Twist" in window.menus.commands


def test_a_big_cloud_is_a_subset_only_while_the_camera_moves(window, settle, qtbot):
    window.take(ds.Cloud(np.random.default_rng(0).random((120_000, 3))))
    settle(window)
    view, link = window.workspace.views.query, window.workspace.views.link

    def drawn():
        view.canvas.grabFramebuffer()  # draws now; Qt may put off a repaint
        return [len(p.indices) for p in view.scene.layers["shape"].parts if p.actor.GetVisibility()]

    link.drag_to(link.camera.orbited(5, 0))
    assert drawn() == [POINTS_IN_MOTION]
    qtbot.waitUntil(lambda: not link.moving)
    assert drawn() == [120_000]


def test_a_saved_studio_reopens_with_its_result_and_camera(
    window, settle, answer_dialogs, tmp_path
):
    window.menus.commands["Prompt: Twist"].trigger()
    window.menus.commands["Top view"].trigger()
    settle(window)
    answer_dialogs(tmp_path / "work")
    window.menus.commands["Save"].trigger()
    settle(window)
    assert not window.isWindowModified()
    (saved,) = window.workspace.answer.outcomes
    window.menus.commands["Front view"].trigger()
    window.menus.commands["New"].trigger()
    window.open([tmp_path / "work.dstudio"])
    settle(window)
    (opened,) = window.workspace.answer.outcomes
    assert opened is not saved and opened.seconds == saved.seconds
    np.testing.assert_array_equal(
        window.workspace.views.prediction.shape.points, saved.prediction.shape.points
    )
    assert window.workspace.views.link.camera.elevation == 90
    assert window.windowTitle().startswith("work")


def test_closing_asks_about_unsaved_work(window, settle, monkeypatch, answer_dialogs, tmp_path):
    monkeypatch.setattr(dialogs, "ask", lambda *words: "Cancel")
    assert not window.close()
    said = []
    monkeypatch.setattr(dialogs, "ask", lambda *words: said.append(words[2]) or "Save")
    answer_dialogs(tmp_path / "missing" / "work.dstudio")
    window.close()
    settle(window)
    assert window.isVisible() and "missing" in said[-1]
    answer_dialogs(tmp_path / "work.dstudio")
    window.close()
    settle(window)
    assert not window.isVisible() and (tmp_path / "work.dstudio").exists()


def test_work_is_offered_back_after_a_crash(
    window, open_window, settle, qtbot, monkeypatch, tmp_path
):
    window.document.add(ds.Cloud(np.eye(3)), "an hour of work")
    window.files.write_spare()
    qtbot.waitUntil(lambda: any(tmp_path.glob("data/recovery/[!.]*.dstudio")))
    window.files._spare.release()  # All that a crash does.
    monkeypatch.setattr(dialogs, "ask", lambda *words: "Restore")
    second = open_window()
    second.files.offer_recovery()
    settle(second)
    assert second.document.library[-1].name == "an hour of work" and second.isWindowModified()


def test_the_palette_finds_and_runs_a_command(window, qtbot):
    window.menus.commands["Find a command…"].trigger()
    palette = window.findChild(CommandPalette)
    qtbot.keyClicks(palette.search, "THEME liq")
    assert palette.nothing.isVisible() and "THEME liq" in palette.nothing.text()
    qtbot.keyClick(palette.search, Qt.Key.Key_Backspace)
    qtbot.keyClick(palette.search, Qt.Key.Key_Return)
    assert (
        window.workspace.views.query.canvas.grabFramebuffer().pixelColor(3, 3).name() == "#ffffff"
    )


def test_a_shape_is_renamed_subsampled_and_compared(window, settle, monkeypatch):
    knot = next(entry.shape for entry in window.document.library if entry.name == "Knot")
    window.library.select(knot)
    window.library.currentItem().setText("Trefoil")
    monkeypatch.setattr(QInputDialog, "getInt", lambda *_: (500, True))
    window.menus.commands["Subsample shape…"].trigger()
    settle(window)
    points = window.document.library[-1]
    assert (points.name, len(points.shape.points)) == ("Trefoil, 500 points", 500)
    window.library.select(points.shape)
    window.menus.commands["Compare shape with…"].trigger()
    dialog = window.findChild(CompareDialog)
    dialog.reference.choose(knot)
    settle(window)
    dialog.keep.click()
    assert np.abs(window.document.library[-1].shape.fields["deviation"]).max() < 1e-6


def test_the_map_of_tasks_places_the_prompt_and_loads_a_clicked_one(
    open_window, settle, qtbot, monkeypatch
):
    monkeypatch.setattr("deform_studio.document.explore.task_map.PROMPTS_A_TASK", 3)
    window = open_window("Explore: Tasks")
    settle(window)
    page = window.workspace
    assert page.scatter.dots[-1].name == "Your prompt"
    assert page.neighbours.text().splitlines()[1].startswith("Denoise")
    first = page.chart.landmarks[0]  # An earlier pair must not stay the prompt.
    window.document.change(
        None, ExampleState(task="pair", earlier_pairs=((first.before, first.after),))
    )
    settle(window)
    index = max(at for at, mark in enumerate(page.chart.landmarks) if mark.task == "move")
    qtbot.mouseClick(
        page.scatter,
        Qt.MouseButton.LeftButton,
        pos=QPointF(*page.scatter.places()[index]).toPoint(),
    )
    settle(window)
    assert window.document.state(ExampleState).after is page.chart.landmarks[index].after
    np.testing.assert_allclose(*page.scatter.places()[[index, -1]], atol=1)
