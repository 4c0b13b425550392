import shlex
import shutil

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

import deform_studio as ds
from deform_studio.document.by_example.prediction import Predictions
from deform_studio.document.core.active_models import ActiveModels
from deform_studio.document.train.form import TrainForm
from deform_studio.document.train.jobs import MODELS
from deform_studio.geometry.procedural import make_shape
from deform_studio.gui.train.chart import round_ticks
from deform_studio.gui.widgets import dialogs
from deform_studio.training.records import registry
from deform_studio.training.records.folder import State
from deform_studio.training.weights import read_header
from tests.training.toy import finish, new_run

LOSS = (False, "loss")
TINY = {"batch_size": "2", "procedural": "12", "solids": "6", "validation_size": "1"}


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=300_000)


@pytest.fixture
def open_train(open_window, settle, tmp_path):
    opened = []

    def open_():
        window = open_window("Train")
        window.document.change(None, TrainForm(folder=str(tmp_path / "my runs")))
        settle(window)
        opened.append(window.workspace)
        return window, window.workspace

    yield open_
    for panel in opened:
        for process in panel.trainers.processes.values():
            process.kill()
            process.wait()


def state(panel):
    return panel.run and panel.run.status.state


def test_both_models_are_trained_stopped_resumed_and_put_to_work(
    open_train, qtbot, settle, until, monkeypatch
):
    window, panel = open_train()
    page = panel.run_page
    panel.form.model.buttons[""].click()
    settle(window)
    panel.form.unit.choose("steps")
    qtbot.keyClicks(panel.form.length, "24")
    for name, text in TINY.items():
        qtbot.keyClicks(panel.form.fields[name], text)
    settle(window)
    panel.starter.copy.click()
    panel.starter.start.click()
    (trainer,) = panel.trainers.processes.values()
    copied = shlex.split(QGuiApplication.clipboard().text())
    assert trainer.args[trainer.args.index("--train") :] == copied[1:]

    until(lambda: LOSS in page.charts.charts)
    drawn = len(page.charts.charts[LOSS].lines[0].points)
    page.pause.click()
    until(lambda: state(panel) == State.PAUSED)
    assert page.views[1].shape is not None
    page.stop.click()
    until(lambda: not panel.trainers.processes and state(panel) == State.STOPPED)
    assert 0 < panel.run.status.step < 24

    until(page.resume.isVisible)
    page.resume.click()
    answers = {"Unsaved work": "Discard", "Training is running": "Cancel"}
    monkeypatch.setattr(dialogs, "ask", lambda parent, title, *_: answers[title])
    assert not window.close()
    answers["Training is running"] = "Leave it running"
    window.close()
    until(window.isHidden)
    assert not [message for message in window.messages if message.is_error]

    window, panel = open_train()
    page = panel.run_page
    until(lambda: [run.status.state for run in panel.runs] == [State.FINISHED] * 2)
    deformpic, physics = panel.runs
    assert ds.load_encoder(physics.out).embed([make_shape("chair", 1)], up="z").shape[0] == 1
    panel.run_list.rows[deformpic.path].setSelected(True)
    until(lambda: LOSS in page.charts.charts and panel.run.curves)
    assert drawn < 24
    assert list(page.charts.charts[LOSS].lines[0].points[:, 0]) == list(range(1, 25))
    assert "Continuing from step" in panel.log.toPlainText()

    page.use["By example"].click()
    until(lambda: window.workspace is not panel)
    settle(window)
    weights = window.document.state(ActiveModels).deformpic
    assert read_header(weights) == read_header(deformpic.folder.best_file)
    answer = window.document.kept(Predictions)
    setup = answer.inputs.setup
    expected = ds.load_model(deformpic.path).predict(setup.before, setup.after, setup.query, "own")
    assert answer.outcomes[0].prediction.shape.points == pytest.approx(expected.points, abs=1e-5)
    assert not [message for message in window.messages if message.is_error]


def test_runs_from_a_terminal_are_found_and_overlaid(open_train, until, tmp_path):
    folders = [new_run(tmp_path / name, model="physics", seed=len(name)) for name in ("a", "bb")]
    for folder in [*folders, new_run(tmp_path / "deleted", model="physics")]:
        finish(folder)
        registry.remember(folder.path)
    shutil.rmtree(tmp_path / "deleted")
    folders[1].set_state(State.RUNNING)  # as a killed trainer leaves it
    _, panel = open_train()
    until(lambda: len(panel.run_list.rows) == 2)
    panel.run_list.rows[folders[1].path].setSelected(True)
    panel.run_list.rows[folders[0].path].setCheckState(0, Qt.CheckState.Checked)
    charts = panel.run_page.charts
    until(lambda: LOSS in charts.charts and len(charts.charts[LOSS].lines) == 2)
    for line, folder in zip(charts.charts[LOSS].lines, folders, strict=True):
        assert list(line.points[:, 1]) == [row["loss"] for row in folder.read_metrics()]
    assert panel.run_page.state.text() == "Interrupted 100%"
    assert panel.run_page.resume.isVisible()

    next(action for action in panel.commands() if "off the list" in action.text()).trigger()
    until(lambda: len(panel.run_list.rows) == 1)
    assert folders[1].best_file.exists()


def test_a_second_run_queues_and_a_killed_trainer_is_reported(open_train, until, tmp_path):
    earlier = new_run(tmp_path / "earlier", model="physics")
    with earlier.claim():
        earlier.set_state(State.RUNNING)
        registry.remember(earlier.path)
        window, panel = open_train()
        until(lambda: panel.starter.start.text() == "Add to queue")
        assert panel.run.path == earlier.path
        panel.starter.start.click()
        until(lambda: state(panel) == State.QUEUED)
        panel.trainers.processes[panel.run.out].kill()
        until(lambda: state(panel) == State.INTERRUPTED and window.messages)
    assert "deformpic-1" in window.messages[0].text


def test_data_is_previewed_upright_with_what_was_skipped(
    open_train, settle, answer_dialogs, tmp_path
):
    (data := tmp_path / "data set").mkdir()
    for index in range(10):
        pole = np.random.default_rng(index).normal(size=(99, 3)) * [0.02, 1, 0.02]
        ds.write(data / f"{index}.ply", ds.Cloud(pole))
    (data / "broken.ply").write_text("ply")
    window, panel = open_train()
    answer_dialogs(data)
    panel.form.data.choose("folder")
    settle(window)
    assert panel.form.found.text() == "10 shapes: 9 to train on, 1 held out. Files skipped: 1."
    assert "broken.ply" in panel.log.toPlainText()
    assert panel.data_page.shape.bounds[1][2] < 0.2
    panel.form.up.buttons["y"].click()
    settle(window)
    assert panel.data_page.shape.bounds[1][2] > 1.5
    assert "--up y" in panel.starter.line.toPlainText()


def test_a_bad_setting_is_named_and_can_be_undone(open_train, qtbot, settle):
    window, panel = open_train()
    qtbot.keyClicks(panel.form.fields["learning_rate"], "0,1")
    settle(window)
    assert "learning_rate must be a number" in panel.starter.problem.text()
    assert not panel.starter.start.isEnabled()
    while window.document.undo_steps:
        window.document.undo()
    settle(window)
    assert panel.form.fields["learning_rate"].text() == ""
    assert panel.starter.start.isEnabled()


def test_any_range_gets_a_few_ticks():
    for low, span in np.random.default_rng(0).lognormal(0, 4, (300, 2)):
        ticks = round_ticks(low, low + span)
        assert 2 <= len(ticks) <= 5
        assert low <= ticks[0] < ticks[-1] <= low + span


def test_every_preset_can_be_chosen(open_train, settle, tmp_path):
    window, panel = open_train()
    for model, trainable in MODELS.items():
        for name, preset in trainable.presets.items():
            fine_tune = bool(preset.values.get("start_from"))
            form = TrainForm(model, fine_tune, name, folder=str(tmp_path))
            window.document.change(None, form)
            settle(window)
            assert form.values()["preset"] == name
            assert preset.description.rstrip(".") in panel.form._description.text()
