import hashlib
import os
import time
from pathlib import Path

import pytest

from spmi.support import known_hashes
from spmi.support.locations import Cache


@pytest.fixture
def remembered(monkeypatch):
    monkeypatch.setattr(known_hashes, "LARGE_BYTES", 0)
    monkeypatch.setattr(known_hashes, "_CLOCK_TICK_SECONDS", 0.02)

    def hash_of(content=None):
        if content is not None:
            Path("c.mch").write_bytes(content)
            os.utime("c.mch", (1, 1))
            time.sleep(0.05)
        return known_hashes.remembered_sha256(Cache(Path("cache")), Path("c.mch"))

    return hash_of


def test_an_unchanged_file_is_read_once(remembered, monkeypatch):
    assert remembered(b"one") == hashlib.sha256(b"one").hexdigest()
    monkeypatch.delattr(known_hashes, "sha256_of")
    assert remembered() == hashlib.sha256(b"one").hexdigest()


def test_a_change_that_keeps_the_size_and_the_date_is_seen(remembered):
    remembered(b"one")
    assert remembered(b"two") == hashlib.sha256(b"two").hexdigest()


def test_a_damaged_note_is_not_believed(remembered):
    right = remembered(b"one")
    (note,) = Path("cache/hashes").iterdir()
    note.write_text(note.read_text().replace(right, right[::-1]))
    assert remembered() == right
