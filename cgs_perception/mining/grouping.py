"""Look-alikes, by average-linkage clustering of their embeddings."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cgs_perception.detections import Floats, Indices
from cgs_perception.mining.records import Records, reading
from cgs_perception.storage import atomically

SPREAD = 0.5
"""Two groups join while the mean cosine distance between their records is under this."""

_GROUPS = "groups.parquet"
_MOST_LEAVES = 3000
"""Linkage takes time and memory by the square, so more records are first gathered into this many by k-means."""


def cluster(embeddings: Floats, spread: float = SPREAD) -> Indices:
    """A group number for each of (N, E) unit vectors."""
    from sklearn.cluster import AgglomerativeClustering, MiniBatchKMeans

    if len(embeddings) < 2:
        return np.zeros(len(embeddings), int)
    leaves, leaf_of = embeddings, np.arange(len(embeddings))
    if len(embeddings) > _MOST_LEAVES:
        means = MiniBatchKMeans(_MOST_LEAVES, init="random", n_init=1, batch_size=4096, max_iter=5, random_state=0)
        leaf_of, leaves = means.fit_predict(embeddings), means.cluster_centers_
    # The product of two means is the mean product of their members, so one spread suits both kinds of leaf.
    distances = (1 - leaves @ leaves.T).clip(0)
    linkage = AgglomerativeClustering(None, metric="precomputed", linkage="average", distance_threshold=spread)
    return np.asarray(linkage.fit_predict(distances)[leaf_of])


def regroup(records: Records, spread: float | None = None) -> Indices:
    """Group the records afresh and store the result."""
    groups = cluster(records.embeddings, SPREAD if spread is None else spread)
    table = pa.table({"id": pa.array(records.ids.tolist(), pa.string()), "group": pa.array(groups, pa.int64())})
    with atomically(records.folder.path / _GROUPS, overwrite=True) as scratch, scratch.open("wb") as file:
        pq.write_table(table, file)
    return groups


def stored_groups(records: Records) -> Indices:
    """Made afresh if a run that was killed, or is still going, has added records since."""
    if (path := records.folder.path / _GROUPS).exists():
        with reading(path) as file:
            table = file.read()
            if table["id"].to_pylist() == records.ids.tolist():
                return np.array(table["group"].to_numpy())
    return regroup(records)
