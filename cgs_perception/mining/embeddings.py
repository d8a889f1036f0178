"""A record's embedding in another bundle's space, from the frame that was stored with it."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.decision.templates import View
from cgs_perception.detections import Floats, Indices
from cgs_perception.detector import Detector
from cgs_perception.media.images import read_image
from cgs_perception.mining.folder import MiningFolder
from cgs_perception.mining.records import Records, write_embeddings

logger = logging.getLogger(__name__)


def embed(records: Records, rows: Indices, detector: Detector) -> Floats:
    """One pass of the network for each frame."""
    space, places = PrototypeSpace(detector.bundle.group("prototypes")), defaultdict[Path, list[int]](list)
    for place, row in enumerate(rows.tolist()):
        places[records.picture(row)].append(place)
    embeddings = np.empty((len(rows), space.arrays["projection"].shape[1]), np.float32)
    for picture, on_it in tqdm(places.items(), "embedding records", unit="frame", leave=False, disable=None):
        rgb = read_image(picture)
        view, boxes = View.of(detector.candidates(rgb)), np.array([records[row]["box"] for row in rows[on_it]])
        embeddings[on_it] = space.embed(view.pool(boxes / (rgb.shape[1::-1] * 2) * view.extent))
    return embeddings


def moved_to(folder: MiningFolder, space: str, load: Callable[[], Detector]) -> MiningFolder:
    """The folder with all its records in that space. Nothing stored is changed, and an interrupted move resumes."""
    if folder.space == space:
        return folder
    moved = replace(folder, space=space)
    if parts := [part for part in folder.parts() if not moved.embeddings_of(part).exists()]:
        logger.warning("%s was mined with another network, so its records are embedded again, once", folder.path)
        with closing(load()) as detector:
            for part in parts:
                records = Records(folder, [part])
                embeddings = embed(records, np.arange(len(records)), detector)
                write_embeddings(moved.embeddings_of(part), records.ids.tolist(), embeddings)
    moved.write_manifest()
    return moved
