"""The .npz form of a document: its long lists are arrays, and the rest is JSON in the member "document"."""

import json
import tokenize
import zipfile
import zlib
from typing import IO, Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats.documents import Document
from lpmdp.formats.limits import MAX_BYTES

_DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, SyntaxError, EOFError, OSError, RuntimeError)


def write(record: Document, file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> Document:
        arrays[name := f"array{len(arrays)}"] = array
        return {"array": name}

    document = np.frombuffer(json.dumps(record, default=set_aside).encode(), np.uint8)
    np.savez(file, document=document, **arrays)


def read(file: IO[bytes]) -> tuple[Any, dict[str, Any]]:
    """The document, or else None and the arrays of an archive that something else wrote."""
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if size > MAX_BYTES:
                raise InvalidModel(f"The archive unpacks to {size:,} bytes, and the limit is {MAX_BYTES:,}.")
            if "document" not in archive:
                return None, dict(archive)
            return json.loads(
                archive["document"].tobytes(),
                object_hook=lambda fields: archive[fields["array"]] if fields.keys() == {"array"} else fields,
            ), {}
    except InvalidModel:
        raise
    except (*_DAMAGE, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError):
        raise InvalidModel(
            "The archive is damaged, declares more than it holds, or holds pickled objects, which are never "
            "loaded. Save it again with lpmdp.save, or as plain arrays with numpy.savez."
        ) from None
