"""Reading and safely writing files, which may be ``-`` or compressed."""

import bz2
import functools
import gzip
import lzma
import os
import secrets
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from ksatgraph._support.errors import InputError

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 2**30
RUN_FILES = "run.json", "samples.csv", "run.lock"
_CHUNK_BYTES = 2**20
_CODECS: dict[str, Callable[..., Any]] = {
    ".gz": functools.partial(gzip.open, compresslevel=4),
    ".xz": lzma.open,
    ".bz2": bz2.open,
}


def display_name(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def _codec(path: FilePath, stream: IO[bytes], mode: str) -> AbstractContextManager[IO[bytes]]:
    codec = _CODECS.get(Path(path).suffix.lower())
    return codec(stream, mode) if codec else nullcontext(stream)


def read_bytes(path: FilePath, limit: int = MAX_FILE_BYTES) -> bytearray:
    """The unpacked contents of a file. Raises `InputError` if it is unreadable or past the limit."""
    contents = bytearray()
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as raw, _codec(path, raw, "rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                contents += chunk
                if len(contents) > limit:
                    raise InputError(f"{display_name(path)}: holds more than the limit of {limit:,} bytes")
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{display_name(path)}: {getattr(error, 'strerror', None) or error}") from error
    return contents


def check_writable(path: FilePath) -> None:
    """Raise `InputError` now for an output file that could not be written after a long job."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path}: is a folder")
    if path != "-" and not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"{path}: cannot be written; check that its folder exists")


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            yield file
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: FilePath) -> Iterator[IO[bytes]]:
    """Open a file for writing. It takes its name only once it is whole."""
    if path == "-":
        yield sys.stdout.buffer
        return
    check_writable(path)
    target = Path(path)
    is_device = target.exists() and not target.is_file()
    try:
        with open(target, "wb") if is_device else _replacing(target.resolve()) as raw, _codec(path, raw, "wb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def figure_format(path: FilePath) -> str:
    """The format that a figure's suffix names."""
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in ("png", "pdf", "svg"):
        raise InputError(f"{path}: a figure's name must end in .png, .pdf or .svg")
    return suffix


def check_outputs(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None] = ()) -> None:
    """Raise `InputError` unless each output can be written without replacing an input, another output or a run."""
    taken = {Path(path).resolve() for path in inputs if path not in (None, "-") and path}
    for path in filter(None, outputs):
        check_writable(path)
        if (target := Path(path).resolve()) in taken and not target.is_char_device():
            raise InputError(f"{path}: would replace another file of this command")
        if target.name in RUN_FILES and target.with_name(RUN_FILES[0]).exists():
            raise InputError(f"{path}: belongs to a stored run")
        taken.add(target)
