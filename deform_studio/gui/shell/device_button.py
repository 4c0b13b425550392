"""Says where the networks run, and offers the other devices."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QMenu, QToolButton

from deform_studio.document.core.devices import Devices, device_title, use_device
from deform_studio.document.core.document import Document
from deform_studio.document.core.jobs import Post
from deform_studio.gui.widgets.basics import command, tip


class DeviceButton(QToolButton):
    def __init__(self, document: Document, post: Post) -> None:
        super().__init__()
        self._document, self._post = document, post
        self.setProperty("role", "quiet")
        self.setStyleSheet("padding: 1px 6px")
        self.setMenu(menu := QMenu(self))
        self._menu = menu
        self.setPopupMode(self.ToolButtonPopupMode.InstantPopup)
        self.hide()

    def start(self) -> None:
        """Load torch, and take up the device that was chosen last time."""
        self._use(str(QSettings().value("device", "")) or None)

    def choose(self, name: str) -> None:
        QSettings().setValue("device", name)
        self._use(name)

    def _use(self, name: str | None) -> None:
        def find() -> None:
            # Posted from the job itself, so that a Cancel meant for other work does not lose it.
            self._post(partial(self._show, use_device(name)))

        self._document.jobs.submit("device", "Starting", find, lambda _: None)

    def _show(self, devices: Devices) -> None:
        self.setText(f"Models run on the {device_title(devices.present)}")
        self.setToolTip(tip("\n".join(["Click to choose another device.", *devices.notes])))
        self._menu.clear()
        for name in devices.available:
            choose: Callable[[], None] = partial(self.choose, name)
            self._menu.addAction(action := command(self._menu, device_title(name), choose))
            action.setCheckable(True)
            action.setChecked(name == devices.present)
        for note in devices.notes or ["No GPU was found."] * (len(devices.available) == 1):
            self._menu.addAction(note.replace("&", "&&")).setEnabled(False)
        self.show()
