"""The one window: the library, the workspaces, their controls and the status bar."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QSettings, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QApplication,
    QMainWindow,
    QScrollArea,
    QSplitter,
    QStackedWidget,
    QWidget,
)

from deform_studio.document.by_example import first_snapshot
from deform_studio.document.document import Document
from deform_studio.document.library import open_files
from deform_studio.document.models import start_torch
from deform_studio.document.snapshot import Snapshot
from deform_studio.document.studio_file import SUFFIX
from deform_studio.geometry.shapes import Shape
from deform_studio.gui.library_panel import LibraryList, facts
from deform_studio.gui.menus import Menus
from deform_studio.gui.status_bar import StatusBar
from deform_studio.gui.studio_files import StudioFiles, remember_file
from deform_studio.gui.theme import apply_theme, icon
from deform_studio.gui.widgets.basics import Text, button, column, holding, row
from deform_studio.gui.widgets.canvas import CameraLink, Canvas
from deform_studio.gui.widgets.drops import carried_files
from deform_studio.gui.widgets.inputs import Segments
from deform_studio.gui.widgets.toast import Toast
from deform_studio.gui.workspace import WORKSPACES, Workspace, build_workspace, tabs
from deform_studio.rendering.camera import Camera, Outlook
from deform_studio.rendering.theme import DARK, THEMES

LIBRARY_WIDTH, CONTROLS_WIDTH = 200, 316
LAYOUT_DEPTH = 8


class MainWindow(QMainWindow):
    _posted = Signal(object)

    def __init__(self, workspace: str = next(iter(WORKSPACES))) -> None:
        super().__init__()
        apply_theme(THEMES.get(str(QSettings().value("theme")), DARK))
        self.setWindowIcon(icon("studio"))
        self.setAcceptDrops(True)
        self._posted.connect(self._run_posted, Qt.ConnectionType.QueuedConnection)
        self.document = Document(self._posted.emit)
        self.document.restore(first_snapshot(), ())
        self.workspaces: dict[str, Workspace] = {}
        self._commands: dict[str, list[QAction]] = {}
        self._refresh_due = False
        self._cameras: dict[str, tuple[Camera, ...]] = {}
        self._may_close = False
        self.files = StudioFiles(self, self._posted.emit)

        self.status = StatusBar(self.document.jobs)
        self.setStatusBar(self.status)
        self.tabs = Segments({tab: tab for tab in tabs()}, self.show_workspace, "tab")
        self._last_page = {tab: next(iter(pages)) for tab, pages in tabs().items()}
        self._page_switches: dict[str, Segments] = {}
        self.library = LibraryList(self.document)
        self.library.taken.connect(self.take)
        self.library.currentRowChanged.connect(self._describe_selected)
        self._facts = Text(role="hint", wrap=True)
        self._stage, self._controls = QStackedWidget(), QStackedWidget()
        self._stage.setObjectName("stage")
        self.menus = Menus(self)
        self._lay_out()
        self.toast = Toast(self._stage)
        self.document.on_change.append(self._refresh_soon)
        self.document.on_message.append(self.toast.present)
        self.show_workspace(workspace)
        self._restore_layout()
        QTimer.singleShot(0, self, self._find_device)

    @property
    def workspace(self) -> Workspace:
        """The one in sight."""
        return self.workspaces[self._title]

    @property
    def is_idle(self) -> bool:
        """Whether the screen shows the document, with no job left to change it."""
        return not self._refresh_due and not self.document.jobs.running

    def show_workspace(self, title: str) -> Workspace:
        """Show the workspace with this title, or the page of this tab that was last in sight."""
        title = self._last_page.get(title, title)
        tab = title.partition(": ")[0]
        if title not in self.workspaces:
            self._add_workspace(title)
        self._title = self._last_page[tab] = title
        self.tabs.set_value(tab)
        if title in self._page_switches:
            self._page_switches[title].set_value(title)
        self._stage.setCurrentWidget(self.workspace)
        self._controls.setCurrentIndex(self._stage.currentIndex())
        self.toast.raise_()
        self.menus.offer(self._commands[title])
        self._refresh_soon()
        return self.workspace

    def open(self, paths: Iterable[str | Path]) -> None:
        """Open shapes, and put the first to work. A studio file among them opens before them."""
        files = [Path(path).expanduser().absolute() for path in paths]
        shapes = [path for path in files if path.suffix.lower() != SUFFIX]
        if studio := next((path for path in files if path not in shapes), None):
            self.files.open(studio, lambda: self.open(shapes))
            return
        for path in shapes:
            remember_file(path)
        open_files(self.document, shapes, self.take)

    def outlook(self) -> Outlook:
        cameras = {
            title: tuple(link.camera for link in workspace.findChildren(CameraLink))
            for title, workspace in self.workspaces.items()
        }
        return Outlook(self._title, {**self._cameras, **cameras})

    def restore(self, snapshot: Snapshot, kept: Sequence[Any]) -> None:
        """Show another document, as it was last seen."""
        outlook = next((v for v in kept if isinstance(v, Outlook)), Outlook(self._title, {}))
        self.document.restore(snapshot, [value for value in kept if value is not outlook])
        self._cameras = dict(outlook.cameras)
        for title in self.workspaces:
            self._place_cameras(title)
        self.show_workspace(outlook.workspace if outlook.workspace in WORKSPACES else self._title)

    def take(self, shape: Shape) -> None:
        self.library.refresh()
        self.library.select(shape)
        self.workspace.take(shape)

    def set_theme(self, name: str) -> None:
        QSettings().setValue("theme", name)
        apply_theme(THEMES[name])
        for canvas in self.findChildren(Canvas):
            canvas.redraw()
        self._refresh_soon()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if carried_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        self.open(carried_files(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close:
            self.files.leave(self._agree_to_close)
        if not self._may_close:
            event.ignore()
            return
        self.files.shut_down()
        QSettings().setValue("geometry", self.saveGeometry())
        QSettings().setValue("panels", self._splitter.saveState())
        self._refresh_due = False
        self.document.jobs.drop_all()
        for workspace in self.workspaces.values():
            workspace.shut_down()
        for canvas in self.findChildren(Canvas):
            canvas.shut_down()

    def _agree_to_close(self) -> None:
        self._may_close = all(workspace.may_close() for workspace in self.workspaces.values())
        if self._may_close:
            self.close()  # Does nothing within closeEvent, but finishes the job after a save.

    def _find_device(self) -> None:
        def find() -> None:
            # Posted from the job itself, so that a Cancel meant for other work does not lose it.
            self._posted.emit(partial(self.status.show_device, start_torch()))

        self.document.jobs.submit("device", "Starting", find, lambda _: None)

    def _place_cameras(self, title: str) -> None:
        links = self.workspaces[title].findChildren(CameraLink)
        for link, camera in zip(links, self._cameras.pop(title, ()), strict=False):
            link.set_camera(camera)

    def _lay_out(self) -> None:
        open_button = button(" Open…", self.menus.open.trigger, "Open scans or meshes (Ctrl+O)")
        open_button.setIcon(icon("open"))
        side = column(open_button, self.library, self._facts, spacing=8, margins=(10, 10, 10, 10))
        library = holding(side, "panel")
        library.setMinimumWidth(150)
        self._controls.setMinimumWidth(CONTROLS_WIDTH)
        self._splitter = QSplitter(handleWidth=1)
        for index, part in enumerate((library, self._stage, self._controls)):
            self._splitter.addWidget(part)
            self._splitter.setStretchFactor(index, int(part is self._stage))
            self._splitter.setCollapsible(index, False)
        self._splitter.setSizes([LIBRARY_WIDTH, 800, CONTROLS_WIDTH])
        top = row(self.menus.bar, None, self.tabs, None, *self.menus.buttons, margins=(6, 5, 10, 5))
        top.setAlignment(self.menus.bar, Qt.AlignmentFlag.AlignVCenter)
        whole = column(holding(top, "top"), self._splitter, spacing=0)
        whole.setStretch(1, 1)
        self.setCentralWidget(holding(whole))
        self._describe_selected()

    def _restore_layout(self) -> None:
        settings = QSettings()
        self.resize(self.screen().availableSize().boundedTo(QSize(1500, 920)))
        if settings.contains("geometry"):
            self.restoreGeometry(settings.value("geometry"))
            self._splitter.restoreState(settings.value("panels"))

    def _add_workspace(self, title: str) -> None:
        workspace = self.workspaces[title] = build_workspace(title, self.document)
        self._place_cameras(title)
        workspace.go_to.connect(self.show_workspace)
        workspace.hand_over.connect(self._hand_over)
        self._commands[title] = workspace.commands()
        scroll = QScrollArea(widgetResizable=True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(workspace.controls)
        parts: list[QWidget] = [scroll, workspace.footer] if workspace.footer else [scroll]
        if len(pages := tabs()[title.partition(": ")[0]]) > 1:
            switch = self._page_switches[title] = Segments(pages, self.show_workspace)
            parts.insert(0, holding(row(switch, margins=(14, 10, 14, 10)), "section"))
        self._stage.addWidget(workspace)
        self._controls.addWidget(holding(column(*parts, spacing=0), "panel"))

    def _hand_over(self, title: str, shape: Shape) -> None:
        self.show_workspace(title)
        self.take(shape)

    def _refresh_soon(self) -> None:
        # A posted call comes before Qt repaints. A timer comes after, and costs a second repaint.
        if not (self._refresh_due or self._may_close):
            self._refresh_due = True
            self._posted.emit(self._refresh)

    def _refresh(self) -> None:
        if not self._refresh_due:
            return
        self._refresh_due = False
        name = self.files.path.stem if self.files.path else "Untitled"
        self.setWindowTitle(f"{name}[*] – Deform Studio")
        self.setWindowModified(self.files.modified)
        self.library.refresh()
        self.menus.refresh()
        self.workspace.refresh()
        # Left to itself, Qt settles one level of nested layouts a repaint, and text jumps about.
        for _ in range(LAYOUT_DEPTH):
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)

    def _describe_selected(self) -> None:
        shape = self.document.selected = self.library.selected
        self._facts.setText(
            facts(shape) if shape else "Drag a shape onto a view, or double-click it."
        )
        self.menus.refresh()
        self._refresh_soon()

    def _run_posted(self, function: Callable[[], None]) -> None:
        function()
