import pytest

pytest.importorskip("sfepy")


@pytest.fixture(autouse=True)
def own_materials_file(tmp_path, monkeypatch):
    """Keeps tests away from the materials of whoever runs them."""
    path = tmp_path / "settings" / "materials.json"
    monkeypatch.setenv("DEFORM_STUDIO_MATERIALS", str(path))
    return path
