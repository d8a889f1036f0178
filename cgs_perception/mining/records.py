"""Records in Parquet, with their frames as JPEG files beside them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from cgs_perception.detections import Floats, Frame, Indices
from cgs_perception.errors import InputError
from cgs_perception.media.images import encode_image
from cgs_perception.mining.finds import Sighting
from cgs_perception.mining.folder import MiningFolder
from cgs_perception.storage import as_text, atomically

RECORDS = "records.parquet"
_FLOATS = pa.list_(pa.float32())
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "recording": pa.string(),
        "source": pa.string(),
        "topic": pa.string(),
        "frame": pa.int64(),
        "stamp_ns": pa.int64(),
        "picture": pa.int64(),
        "width": pa.int32(),
        "height": pa.int32(),
        "box": _FLOATS,
        "others": pa.list_(_FLOATS),
        "kind": pa.string(),
        "label": pa.string(),
        "score": pa.float32(),
        "nearest": pa.string(),
        "distance": pa.float32(),
        "sightings": pa.int32(),
        "embedding": _FLOATS,
        "crop": pa.binary(),
    }
)
_ROW_GROUP = 128
"""What is held before it is written, and what is read to show one crop."""
_CROP_SIDE = 160
_CROP_MARGIN = 0.08


@contextmanager
def reading(file: Path, metadata: Any = None) -> Iterator[Any]:
    """The Parquet file, with whatever is wrong with it as one line."""
    try:
        with file.open("rb") as content:
            yield pq.ParquetFile(content, metadata=metadata)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{file} is damaged: {' '.join(str(error).split())}") from None


class RecordWriter:
    """Fills the folder of one part."""

    def __init__(self, part: Path, recording: Path) -> None:
        (part / "frames").mkdir(parents=True)
        self.count = 0
        self._part, self._recording = part, as_text(recording)
        self._file = (part / RECORDS).open("wb")
        self._writer = pq.ParquetWriter(self._file, SCHEMA)
        self._rows: list[dict[str, Any]] = []

    def add(self, sighting: Sighting, sightings: int) -> None:
        frame, found = sighting.frame, sighting.detection
        if not (picture := _picture(self._part, sighting.number)).exists():
            picture.write_bytes(encode_image(frame.rgb))
        box = found.boxes_xyxy[0]
        crop = encode_image(_crop(frame.rgb, box), quality=85)
        identity = repr((frame.topic, frame.stamp_ns, frame.index, box.round().tolist(), str(found.labels[0])))
        self._rows.append(
            {
                "id": hashlib.sha256(identity.encode() + crop).hexdigest()[:20],
                "recording": self._recording,
                "source": as_text(frame.source),
                "topic": frame.topic,
                "frame": frame.index,
                "stamp_ns": frame.stamp_ns,
                "picture": sighting.number,
                "width": frame.rgb.shape[1],
                "height": frame.rgb.shape[0],
                "box": box.tolist(),
                "others": sighting.others.tolist(),
                "kind": str(found.kinds[0]),
                "label": str(found.labels[0]),
                "score": float(found.scores[0]),
                "nearest": str(found.nearest[0]),
                "distance": float(found.distances[0]),
                "sightings": sightings,
                "embedding": found.embeddings[0].tolist(),
                "crop": crop,
            }
        )
        self.count += 1
        if len(self._rows) == _ROW_GROUP:
            self._flush()

    def close(self) -> None:
        with self._file, self._writer:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pa.Table.from_pylist(self._rows, SCHEMA))
            self._rows = []


class Records:
    """A folder's records without their crops, in the order of their ids.

    An id follows from the content, so a recording that grew and was mined again doubles nothing.
    """

    def __init__(self, folder: MiningFolder, parts: Sequence[Path] | None = None) -> None:
        self.folder, self._parts = folder, folder.parts() if parts is None else parts
        schema = SCHEMA.remove(SCHEMA.get_field_index("crop"))
        tables, self._footers = [], {}
        for part in self._parts:
            with reading(folder.inside(part / RECORDS)) as file:
                tables.append(file.read(schema.names).select(schema.names).cast(schema))
                self._footers[part] = file.metadata  # Slower to parse than a crop is to read.
            if folder.embeddings_of(part).exists():
                tables[-1] = _with_embeddings(tables[-1], folder.inside(folder.embeddings_of(part)))
        table, lengths = pa.concat_tables([schema.empty_table(), *tables]), [len(each) for each in tables]
        self.ids, self._places = np.unique(np.array(table["id"].to_pylist(), np.str_), return_index=True)
        self._starts = np.cumsum([0, *lengths])
        self._table = table.take(self._places).combine_chunks()

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, row: int) -> dict[str, Any]:
        """Every column but the embedding and the crop."""
        return dict(self._table.slice(row, 1).drop_columns(["embedding"]).to_pylist()[0])

    def rows(self, ids: Sequence[str]) -> Indices:
        """Of those that are here."""
        wanted = np.array(ids, np.str_)
        rows = np.searchsorted(self.ids, wanted)
        rows, wanted = rows[rows < len(self)], wanted[rows < len(self)]
        return np.asarray(rows[self.ids[rows] == wanted])

    @cached_property
    def embeddings(self) -> Floats:
        values = self._table["embedding"].combine_chunks().flatten().to_numpy()
        return np.asarray(values.reshape(len(self), -1 if len(self) else 0))

    @cached_property
    def recordings(self) -> Indices:
        """A number for each record's recording."""
        return np.asarray(self._table["recording"].combine_chunks().dictionary_encode().indices)

    def column(self, name: str) -> Any:
        return self._table[name].to_numpy()

    def crop(self, row: int) -> bytes:
        part, place = self._place(row)
        with reading(part / RECORDS, self._footers[part]) as file:
            return bytes(file.read_row_group(place // _ROW_GROUP, ["crop"])["crop"][place % _ROW_GROUP].as_py())

    def picture(self, row: int) -> Path:
        """The whole frame."""
        return self.folder.inside(_picture(self._place(row)[0], self._table["picture"][row].as_py()))

    def _place(self, row: int) -> tuple[Path, int]:
        part = int(np.searchsorted(self._starts, self._places[row], "right")) - 1
        return self._parts[part], int(self._places[row] - self._starts[part])


def write_embeddings(file: Path, ids: Sequence[str], embeddings: Floats) -> None:
    table = pa.table({"id": pa.array(ids, pa.string()), "embedding": pa.array(embeddings.tolist(), _FLOATS)})
    with atomically(file) as scratch, scratch.open("wb") as stream:
        pq.write_table(table, stream)


def _with_embeddings(table: Any, file: Path) -> Any:
    with reading(file) as opened:
        stored = opened.read()
        places = {name: place for place, name in enumerate(stored["id"].to_pylist())}
        column = stored["embedding"].take(pa.array([places[name] for name in table["id"].to_pylist()], pa.int64()))
        return table.set_column(table.schema.get_field_index("embedding"), "embedding", column.cast(_FLOATS))


def _picture(part: Path, number: int) -> Path:
    return part / "frames" / f"{number:07d}.jpg"


def _crop(rgb: Frame, box: Floats) -> Frame:
    margin = _CROP_MARGIN * (box[2:] - box[:2]) + 1
    (x0, y0), (x1, y1) = (box[:2] - margin).clip(0).astype(int), np.ceil(box[2:] + margin).astype(int)
    image = Image.fromarray(rgb[y0:y1, x0:x1])
    image.thumbnail((_CROP_SIDE, _CROP_SIDE))
    return np.asarray(image)
