"""The By example workspace."""

from deform_studio.document.document import Document
from deform_studio.geometry.shapes import Shape
from deform_studio.gui.widgets.basics import row
from deform_studio.gui.widgets.canvas import CameraLink
from deform_studio.gui.widgets.view import View
from deform_studio.gui.workspace import Workspace


class ExampleWorkspace(Workspace):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.view = View(document, CameraLink(self), "Query", self.take)
        self.setLayout(row(self.view, margins=(8, 8, 8, 8)))

    def take(self, shape: Shape) -> None:
        self.view.show_shape(shape)
