from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public sample data beside the checkout."""
    if not (SHARED / "files").is_dir():
        pytest.skip("the public sample data (../shared) is not beside this checkout")
    return SHARED


@pytest.fixture(autouse=True)
def own_run_list(tmp_path_factory, monkeypatch):
    """Keeps test runs out of the user's list, in child processes too."""
    home = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(home))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home))
