"""What can be done to the shape that is selected in the library."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QInputDialog

from deform_studio.document.by_example.batch import with_corrections
from deform_studio.document.core.document import Document
from deform_studio.document.core.library import remove
from deform_studio.document.core.naming import stem_of
from deform_studio.document.core.snapshot import Entry
from deform_studio.document.prepare.subsampling import subsample
from deform_studio.geometry.shapes import Cloud, Shape
from deform_studio.gui.compare_dialog import CompareDialog
from deform_studio.gui.exporting import export_shape
from deform_studio.gui.shell.library_panel import LibraryList
from deform_studio.gui.widgets.basics import command

MAX_SAMPLES_OF_A_MESH = 5_000_000


def shape_commands(document: Document, library: LibraryList) -> list[QAction]:
    def on_selected(text: str, run: Callable[[Shape], object], shortcut: str = "") -> QAction:
        action = command(
            library, text, lambda: library.selected and run(library.selected), shortcut
        )
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        library.addAction(action)
        return action

    def export(shape: Shape) -> None:
        def ask(entries: list[Entry]) -> None:
            name = entries[0].name
            export_shape(
                library, document, entries[0].shape, name, name.removeprefix(stem_of(name))
            )

        with_corrections(document, [e for e in document.library if e.shape is shape], ask)

    def thin(shape: Shape) -> None:
        most = len(shape.points) if isinstance(shape, Cloud) else MAX_SAMPLES_OF_A_MESH
        first = max(1, min(most // 4, 20_000))
        count, agreed = QInputDialog.getInt(
            library, "Subsample", "Points to keep", first, 1, most, 1000
        )
        if agreed:
            name = f"{stem_of(document.name_of(shape))}, {count:,} points"
            document.jobs.submit(
                f"subsample {name}",
                "Subsampling",
                lambda: subsample(shape, count),
                lambda cloud: document.add(cloud, name),
            )

    return [
        on_selected("Use shape in this workspace", library.taken.emit),
        on_selected("Rename shape", lambda _: library.editItem(library.currentItem()), "F2"),
        on_selected("Subsample shape…", thin),
        on_selected(
            "Compare shape with…", lambda shape: CompareDialog(library, document, shape).open()
        ),
        on_selected("Export shape…", export),
        on_selected("Remove shape", lambda shape: remove(document, shape), "Del"),
    ]
