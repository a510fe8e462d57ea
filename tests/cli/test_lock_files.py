"""Users see no lock file: neither on disk afterwards, nor in an error."""

import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import spmi

from spmi.collect.resume import journal
from spmi.support.errors import from_os_error
from spmi.support.locations import Cache
from spmi.support.locks import locked, numbered_directory, tidy_lock_file


def test_work_leaves_none_and_still_has_one_holder(tmp_path):
    def work(_):
        with journal(tmp_path / "recordings", fresh=False, keep=False) as opened:
            (opened.folder / "mine").touch(exist_ok=False)
        with numbered_directory(tmp_path) as folder:
            (folder / "mine").touch(exist_ok=False)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))
    assert list(tmp_path.iterdir()) == []


def test_a_prune_takes_that_of_each_entry(tmp_path):
    cache = Cache(tmp_path / "cache")
    entry = cache.root / "work" / "recordings-1"
    with locked(entry):
        entry.mkdir()
        cache.receipts.note(entry, "cache")
    spmi("cache", "--prune", "--all", "-spmi_location", cache.root)
    assert list(entry.parent.iterdir()) == []


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_a_read_only_folder_is_named(code):
    error = from_os_error(OSError(code, "Refused", str(tidy_lock_file(Path("ro"), ""))))
    assert error.message == "cannot write to the folder ro: Refused"
    assert "writable" in error.hint
