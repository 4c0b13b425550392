import pytest


@pytest.fixture(autouse=True)
def own_run_list(tmp_path_factory, monkeypatch):
    """Keeps test runs out of the user's list, in child processes too."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(home))
