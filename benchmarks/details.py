"""Times the reading of superpmi's -details file, against the csv module alone."""

import csv
import random
import tempfile
from collections import deque
from pathlib import Path

from measuring import ratio

from spmi.engines.core_root.details import read_details

_ROWS, _METRICS = 50_000, 74
_TITLES = (
    "Context,Context size,Method full name,Tier name,Base result,Diff result,MinOpts,Has diff,"
    "Base instructions,Diff instructions"
)


def write(path: Path) -> None:
    """As in a real one, most metrics are small counts, and a few are sizes and scores."""
    chance = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        print(_TITLES, *(f"Base M{n},Diff M{n}" for n in range(_METRICS)), sep=",", file=file)
        for number in range(1, _ROWS + 1):
            metrics = [chance.randrange(10**6), f"{1000 * chance.random():.6f}"]
            metrics += [int(chance.expovariate(0.2)) for _ in range(_METRICS - 2)]
            name = f'"System.Collections.Generic.List`1[int]:M{number}(int,long):this"'
            start = f"{number},9000,{name},FullOpts,Success,Success,False,False,0,0"
            print(start, *(f"{each},{each}" for each in metrics), sep=",", file=file)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "details.csv")
        write(path)

        def only_split() -> None:
            with path.open(encoding="utf-8", newline="") as file:
                deque(csv.reader(file), 0)

        print(ratio(lambda: deque(read_details(path, {}, 2), 0), only_split, 5))


if __name__ == "__main__":
    main()
