import os

import pytest

from deform_studio.runtime.atomic import atomic_path
from deform_studio.runtime.errors import InputError, StudioError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and file modes")


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    return path


def test_the_old_file_stands_until_the_new_one_is_whole(old):
    with atomic_path(old) as draft:
        draft.write_text("new")
        assert (old.read_text(), draft.suffix) == ("old", ".txt")
    assert [file.read_text() for file in old.parent.iterdir()] == ["new"]


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), StudioError)],
)
def test_a_failure_leaves_only_the_old_file(old, failure, seen):
    with pytest.raises(seen), atomic_path(old) as draft:
        draft.write_text("half")
        raise failure
    assert [file.read_text() for file in old.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "cause"), [("a.txt", "exists"), ("", "folder"), ("b/c", "exist")])
def test_bad_destinations_are_refused_before_the_work(old, name, cause):
    with pytest.raises(InputError, match=cause), atomic_path(old.parent / name, overwrite=False):
        pytest.fail("the work began")


@posix_only
def test_links_and_permissions_are_kept(old):
    old.chmod(0o600)
    (link := old.with_name("link.txt")).symlink_to(old)
    with atomic_path(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), old.read_text(), old.stat().st_mode & 0o777) == (True, "new", 0o600)
