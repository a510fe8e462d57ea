"""The runtime's text PGO data (.jit). The runtime ignores a bad file silently, so this does not."""

import io
import itertools
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spmi.profiles.packed import gzipped, read_packed
from spmi.support.errors import InputError
from spmi.support.files import write_file
from spmi.support.userfiles import decode_text

_HEX = "0x([0-9A-F]{1,8})"
_METHOD = re.compile(f"@@@ codehash {_HEX} methodhash {_HEX} ilSize {_HEX} records {_HEX}", re.I)
_SCHEMA = re.compile(
    r"Schema InstrumentationKind (\d{1,10}) ILOffset (\d{1,10}) Count (\d{1,10}) Other (\d{1,10})",
    re.I | re.A,
)
_START = re.compile(r"\*\*\* START PGO Data, max index = \d+ \*\*\*", re.I)
_END = "*** END PGO Data ***"
# By the low four bits of a record's kind.
_VALUES = [
    re.compile(text, re.A)
    for text in ("None", r"\d{1,10}", r"\d{1,10} \d{1,10}", "TypeHandle: .+", "MethodHandle: .+")
]
_ONE_WORD, _TWO_WORDS = 1, 2
_PIECE = 1 << 20


class SchemaEntry(NamedTuple):
    kind: int
    offset: int
    other: int
    values: Sequence[int | str]


class MethodProfile(NamedTuple):
    code_hash: int
    method_hash: int
    signature: str  # two overloads with the same IL share both hashes
    name: str
    il_size: int
    records: Sequence[SchemaEntry]

    @property
    def key(self) -> tuple[int, int, str]:
        return self[:3]


class _Values(dict[str, int | str]):
    """Those of one form, by their lines. Tables repeat a few names millions of times."""

    def __init__(self, form: int) -> None:
        self._form = form

    def __missing__(self, text: str) -> int | str:
        if not _VALUES[self._form].fullmatch(text):
            raise KeyError(text)
        if self._form not in (_ONE_WORD, _TWO_WORDS):
            return self.setdefault(text, text)
        low, _, high = text.partition(" ")
        if max(int(low), int(high or 0)) >= 2**32:
            raise OverflowError(text)
        return self.setdefault(text, int(low) + (int(high or 0) << 32))


class _Lines:
    def __init__(self, text: str, path: Path) -> None:
        lines = itertools.chain.from_iterable(piece.split("\n") for piece in _pieces(text))
        self._lines = filter(operator.itemgetter(1), enumerate(map(str.strip, lines), 1))
        self._values = [_Values(form) for form in range(len(_VALUES))]
        self._path = path
        self._number = 0

    def values(self, kind: int, count: int) -> list[int | str]:
        """A file that ends among them fails at the next line."""
        known, values = self._values[kind & 15], []
        for number, text in itertools.islice(self._lines, count):
            self._number = number
            try:
                values.append(known[text])
            except KeyError:
                problem = f"expected a value of the kind {kind}, not {text[:50]!r}"
                raise self.wrong(problem) from None
            except OverflowError:
                raise self.wrong(f"{text} does not fit in 32 bits") from None
        return values

    def next(self) -> str:
        self._number, line = next(self._lines, (0, ""))
        if not line:
            raise InputError(f"{self._path} is cut short: it has no `{_END}`", "Collect it again.")
        return line

    def match(self, pattern: re.Pattern[str], wanted: str, line: str = "") -> re.Match[str]:
        line = line or self.next()
        if found := pattern.fullmatch(line):
            return found
        raise self.wrong(f"expected {wanted}, not {line[:50]!r}")

    def wrong(self, problem: str) -> InputError:
        hint = "Name a .jit or .jit.gz file as the runtime or spmi wrote it."
        return InputError(f"{self._path}, line {self._number}: {problem}", hint)

    def check_end(self) -> None:
        if extra := next(self._lines, None):
            self._number = extra[0]
            raise self.wrong("text follows the end; `spmi pgo merge` joins profiles")


def _pieces(text: str) -> Iterator[str]:
    """Of whole lines, as a list of all lines would double the memory."""
    start = 0
    while (end := text.find("\n", start + _PIECE)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def read_profile(path: Path) -> list[MethodProfile]:
    lines = _Lines(decode_text(read_packed(path), path), path)
    lines.match(_START, "the start of PGO data")
    methods = []
    while (line := lines.next()) != _END:
        header = lines.match(_METHOD, "a method", line)
        code_hash, method_hash, il_size, count = (int(digits, 16) for digits in header.groups())
        name = lines.match(re.compile("MethodName: ?(.*)"), "its name")[1]
        signature = lines.match(re.compile("Signature: ?(.*)"), "its signature")[1]
        records = [_record(lines) for _ in range(count)]
        methods.append(MethodProfile(code_hash, method_hash, signature, name, il_size, records))
    lines.check_end()
    return methods


def _record(lines: _Lines) -> SchemaEntry:
    kind, offset, count, other = map(int, lines.match(_SCHEMA, "a record").groups())
    if kind & 15 >= len(_VALUES):
        raise lines.wrong(f"the kind {kind} has values of an unknown form")
    return SchemaEntry(kind, offset, other, lines.values(kind, count))


def format_profile(methods: Iterable[MethodProfile]) -> bytes:
    """Sorted by the hashes. Of two methods that share them, the runtime takes the first."""
    ordered = sorted(methods, key=lambda method: method[:2])
    text = io.BytesIO()
    text.write(f"*** START PGO Data, max index = {len(ordered)} ***\n".encode())
    text.writelines("\n".join([*_method_lines(method), ""]).encode() for method in ordered)
    text.write(f"{_END}\n".encode())
    return text.getvalue()


def _method_lines(method: MethodProfile) -> Iterator[str]:
    yield (
        f"@@@ codehash 0x{method.code_hash:08X} methodhash 0x{method.method_hash:08X} "
        f"ilSize 0x{method.il_size:08X} records 0x{len(method.records):08X}"
    )
    yield f"MethodName: {method.name}"
    yield f"Signature: {method.signature}"
    for kind, offset, other, values in method.records:
        place = f"ILOffset {offset} Count {len(values)} Other {other}"
        yield f"Schema InstrumentationKind {kind} {place}"
        for value in values:
            if isinstance(value, int) and kind & 15 == _TWO_WORDS:
                yield f"{value & 0xFFFFFFFF} {value >> 32}"
            else:
                yield str(value)


def write_profile(path: Path, methods: Iterable[MethodProfile]) -> None:
    text = format_profile(methods)
    write_file(path, gzipped(text) if path.suffix.lower() == ".gz" else text)
