"""Eight users of one store, one cache and one folder.

Each runs commands at random, and checks what they leave. The folder has parts/N.mch to merge.
"""

import hashlib
import json
import random
import re
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import spmi

USERS = 8
# The clear errors that a rival may cause.
LOST_THE_RACE = re.compile(r"already exists|out/\w+\.mch changed while it was read")


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class User:
    def __init__(self, seed, store, dotnet):
        self.random = random.Random(seed)
        self.seed, self.store, self.dotnet = seed, store, dotnet
        self.counts = Counter()
        self.faults = []
        self.published = []  # each version's label
        self.created = []  # the new outputs that this user was told it had written

    def run(self, *arguments):
        done = spmi(*arguments, "--json", "-spmi_location", "cache", code=None)
        facts = json.loads(done.stdout or "{}")
        if done.returncode != 0 and LOST_THE_RACE.search(facts.get("error", "")):
            self.counts["refused clearly"] += 1
        elif done.returncode != 0 or re.search("warning|damaged", done.stderr):
            self.faults.append(f"{arguments}: {done.stderr}")
        return facts if done.returncode == 0 else None

    def merge_to(self, output, *flags):
        parts = self.random.sample(sorted(Path("parts").glob("*.mch")), 3)
        return self.run("merge-mch", "-pattern", *parts, "-output_mch_path", output, *flags)

    def shared_file(self):
        return f"out/{self.random.choice('ab')}.mch"

    def merge(self):
        self.merge_to(self.shared_file(), "--overwrite")

    def merge_anew(self):
        output = f"new/{len(list(Path('new').glob('*.mch')))}.mch"
        if self.merge_to(output):
            self.created.append(output)

    def info(self):
        facts = self.run("info", self.shared_file())
        if facts and facts["manifest"] is None:
            self.faults.append("a collection had no manifest")

    def upload(self):
        path = self.shared_file()
        if self.random.random() < 0.7:  # new bytes, so that versions come quickly
            path = Path(f"own-{self.seed}", Path(path).name)
            self.merge_to(path, "--overwrite")
            self.counts["merge"] += 1
        facts = self.run("upload", "-mch_files", path, "-store", self.store)
        for version in facts["uploaded"] if facts else []:
            self.published.append(f"{version['name']}@{version['version']}")

    def prune(self):
        self.run("prune", "-keep", 1, "-store", self.store)

    def prune_cache(self):
        self.run("cache", "--prune", "--all")

    def list(self):
        facts = self.run("list-collections", "-store", self.store)
        if facts and [row["name"] for row in facts["collections"]] != ["a", "b"]:
            self.faults.append(f"the store listed {facts}")

    def download(self):
        """To a cache of its own, as a prune may take the shared one's files once it has ended."""
        cache = f"cache-{self.seed}"
        shutil.rmtree(cache, ignore_errors=True)
        done = spmi("download", "-store", self.store, "-spmi_location", cache, code=None)
        files = done.stdout.splitlines()
        if done.returncode != 0 or len(files) != 2:
            self.faults.append(f"download: {done}")
        for path in files:
            if json.loads(Path(f"{path}.json").read_text())["sha256"] != sha256(path):
                self.faults.append(f"{path} has another collection's manifest")

    def replay(self):
        flags = ["-store", self.store, "-dotnet", self.dotnet, "--sequential"]
        if self.random.random() < 0.3:
            flags.append("--force_download")
        facts = self.run("replay", *flags)
        if facts and (facts["identical"] != facts["contexts"] or len(facts["collections"]) != 2):
            self.faults.append(f"the replay gave {facts}")

    def work(self, seconds):
        operations = [self.merge, self.merge_anew, self.info, self.upload, self.upload, self.prune]
        operations += [self.prune_cache, self.list, self.download, self.replay]
        deadline = time.monotonic() + seconds
        # However slow the machine is, the users' first two together cover every kind.
        for number in (self.seed, self.seed + 5):
            self.perform(operations[number % len(operations)])
        while time.monotonic() < deadline:
            self.perform(self.random.choice(operations))

    def perform(self, operation):
        operation()
        self.counts[operation.__name__] += 1


def work_together(seconds, store, dotnet):
    """Returns the users. They are threads, but each of their commands is a process."""
    users = [User(seed, store, dotnet) for seed in range(USERS)]
    with ThreadPoolExecutor(USERS) as pool:
        list(pool.map(lambda user: user.work(seconds), users))
    return users
