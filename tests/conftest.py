from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public sample data beside the checkout."""
    if not (SHARED / "files").is_dir():
        pytest.skip("the public sample data (../shared) is not beside this checkout")
    return SHARED
