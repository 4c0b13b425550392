"""The closest point of a triangle mesh, to a point or along a line."""

import numpy as np

from deform_studio.geometry.mesh.triangles import area_vectors
from deform_studio.geometry.vectors import unit


class ClosestPoints:
    """Answers exactly, in some microseconds a query."""

    def __init__(self, points: np.ndarray, faces: np.ndarray) -> None:
        from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
        from vtkmodules.vtkCommonCore import vtkPoints
        from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData, vtkStaticCellLocator

        nodes, cells, mesh = vtkPoints(), vtkCellArray(), vtkPolyData()
        nodes.SetData(numpy_to_vtk(points, deep=True))
        cells.SetData(3, numpy_to_vtkIdTypeArray(faces.astype(np.int64).ravel(), deep=True))
        mesh.SetPoints(nodes)
        mesh.SetPolys(cells)
        self.normals = unit(area_vectors(points, faces))
        self._locator = vtkStaticCellLocator()
        self._locator.SetDataSet(mesh)
        self._locator.SetNumberOfCellsPerNode(2)
        self._locator.BuildLocator()

    def __call__(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The closest point (Q, 3) to each query, and the face (Q,) that it lies on."""
        from vtkmodules.vtkCommonCore import reference
        from vtkmodules.vtkCommonDataModel import vtkGenericCell

        found, faces = [], []
        cell, face, part, squared = vtkGenericCell(), reference(0), reference(0), reference(0.0)
        for query in queries.tolist():
            point = [0.0, 0.0, 0.0]
            self._locator.FindClosestPoint(query, point, cell, face, part, squared)
            found.append(point)
            faces.append(face.get())
        return np.array(found).reshape(-1, 3), np.array(faces, dtype=np.int64)

    def along(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fraction (Q,) of each line before it meets a face, and that face: or 1, and -1."""
        from vtkmodules.vtkCommonCore import reference
        from vtkmodules.vtkCommonDataModel import vtkGenericCell

        fractions, faces = np.ones(len(starts)), np.full(len(starts), -1)
        cell, face, part, fraction = vtkGenericCell(), reference(0), reference(0), reference(0.0)
        point, inside, meets = [0.0] * 3, [0.0] * 3, self._locator.IntersectWithLine
        for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            # With no tolerance at all, it misses faces on the sides of its own box.
            if meets(start, end, 1e-7, fraction, point, inside, part, face, cell):
                fractions[row], faces[row] = fraction.get(), face.get()
        return fractions, faces
