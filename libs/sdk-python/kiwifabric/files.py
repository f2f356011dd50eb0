import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from ._collection import Collection
from ._transport import Transport, build_path
from ._wire import from_json

CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class UploadedFile:
    file_id: str
    original_name: str
    relative_path: str
    """The `connectionStringTemplate` of a `File` source that reads this file."""
    size_bytes: int
    format: str
    uploaded_at: datetime


class Files(Collection[UploadedFile]):
    def __init__(self, transport: Transport) -> None:
        super().__init__(transport, "files", "files", UploadedFile)

    def upload(
        self, file: str | os.PathLike[str] | BinaryIO, *, name: str | None = None, format: str | None = None
    ) -> UploadedFile:
        """Streams a path, or a binary stream with a `name`. By default, `format` is inferred from the name."""
        if isinstance(file, str | os.PathLike):
            with open(file, "rb") as stream:
                return self.upload(stream, name=name or Path(file).name, format=format)
        if not name:
            raise ValueError("A stream needs a name, such as sales.csv.")
        boundary = uuid4().hex
        form = _generate_multipart_body(boundary, {"fileName": name, "format": format or ""}, file)
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        response_body = self._transport.send_once("POST", build_path(self._route), form, headers)
        return from_json(UploadedFile, self._transport.parse_json(response_body))


def _generate_multipart_body(boundary: str, fields: dict[str, str], file: BinaryIO) -> Iterator[bytes]:
    """The file name is sent as a form field, which needs no escaping."""
    part_prefix = f"--{boundary}\r\nContent-Disposition: form-data; name="
    for name, value in fields.items():
        yield f'{part_prefix}"{name}"\r\n\r\n{value}\r\n'.encode()
    yield f'{part_prefix}"file"; filename="file"\r\n\r\n'.encode()
    while chunk := file.read(CHUNK_BYTES):
        yield chunk
    yield f"\r\n--{boundary}--\r\n".encode()
