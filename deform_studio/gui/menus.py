"""The menus and their shortcuts."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QMenuBar

from deform_studio.gui.widgets import dialogs
from deform_studio.gui.widgets.basics import command, icon_button
from deform_studio.rendering.theme import THEMES

if TYPE_CHECKING:
    from deform_studio.gui.main_window import MainWindow


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        document = window.document
        self.bar = QMenuBar()
        file, edit, view = (self.bar.addMenu(name) for name in ("&File", "&Edit", "&View"))
        self._workspace = self.bar.addMenu("&Workspace")
        self.open = self._add(file, "Open…", self._open, "Ctrl+O")
        self._add(file, "Quit", window.close, "Ctrl+Q")
        self.undo = self._add(edit, "Undo", document.undo, "Ctrl+Z")
        self.redo = self._add(edit, "Redo", document.redo, "Ctrl+Shift+Z")
        for name in THEMES:
            self._add(view, f"{name.title()} theme", partial(window.set_theme, name))
        self.buttons = [
            icon_button("undo", document.undo, "Undo"),
            icon_button("redo", document.redo, "Redo"),
        ]

    def offer(self, commands: list[QAction]) -> None:
        """Fill the Workspace menu."""
        self._workspace.clear()
        self._workspace.addActions(commands)

    def refresh(self) -> None:
        self.undo.setEnabled(bool(self._window.document.undo_steps))
        self.redo.setEnabled(bool(self._window.document.redo_steps))

    def _add(
        self, menu: QMenu, text: str, run: Callable[[], object], shortcut: str = ""
    ) -> QAction:
        menu.addAction(action := command(self._window, text, run, shortcut))
        return action

    def _open(self) -> None:
        from deform_studio.formats import READABLE

        self._window.open(dialogs.ask_open(self._window, "Open", READABLE))
