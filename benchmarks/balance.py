"""How evenly payloads are spread. Run it as `python benchmarks/balance.py`."""

from __future__ import annotations

import random
import zlib

from spmi.collect.partition import balance

PAYLOADS, PARTITIONS = 5000, 30


def main() -> None:
    chance = random.Random(1)
    seconds = [chance.lognormvariate(0, 1.8) for _ in range(PAYLOADS)]
    bound = max(sum(seconds) / PARTITIONS, max(seconds))
    # Upstream takes a hash of the name modulo the count. Any even hash spreads as this one does.
    by_name: list[list[int]] = [[] for _ in range(PARTITIONS)]
    for index in range(PAYLOADS):
        by_name[zlib.crc32(f"Benchmark{index}".encode()) % PARTITIONS].append(index)
    print(f"The longest of {PARTITIONS} partitions, against the lower bound")
    for name, split in (("spmi", balance(seconds, PARTITIONS)), ("by name hash", by_name)):
        longest = max(sum(seconds[index] for index in partition) for partition in split)
        print(f"{name:<14}{longest / bound:.3f}")


if __name__ == "__main__":
    main()
