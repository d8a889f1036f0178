"""The groups as a reviewer sees them: the clusterer's, as changed by the decisions so far."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cgs_perception.detections import UNKNOWN, Indices
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import plain_name
from cgs_perception.mining.decisions import Decisions, State, Verdict
from cgs_perception.mining.grouping import stored_groups
from cgs_perception.mining.records import Records

LONGEST_NAME = 64
_UNDECIDED = Verdict(state="open")


@dataclass(frozen=True)
class Group:
    id: int
    state: State
    name: str
    size: int
    recordings: int


class Review:
    """Use it from one thread at a time."""

    def __init__(self, records: Records) -> None:
        self.records, self.decisions = records, Decisions(records)
        self._clusters = stored_groups(records)
        self._first_pile = int(self._clusters.max(initial=-1)) + 1
        self._refresh()

    def members(self, group: int) -> Indices:
        """Its rows, the most typical first."""
        rows = np.flatnonzero(self._group_of == group)
        if not len(rows):
            raise InputError(f"there is no group {group}")
        embeddings = self.records.embeddings[rows]
        return rows[np.argsort(-embeddings @ embeddings.mean(0), kind="stable")]

    def name(self, groups: Sequence[int], name: str) -> int:
        """Like `merge`, `dismiss` and `undo`, returns the group that the records are then in."""
        name = " ".join(unicodedata.normalize("NFC", name).split())
        if plain_name(name) in ("", UNKNOWN) or len(name) > LONGEST_NAME or not name.isprintable():
            raise InputError(f"a name is 1 to {LONGEST_NAME} printable characters, and is not {UNKNOWN!r}")
        return self._decide(Verdict(state="named", name=name), self._rows_of(groups))

    def dismiss(self, groups: Sequence[int]) -> int:
        """They are not obstacles."""
        return self._decide(Verdict(state="background"), self._rows_of(groups))

    def merge(self, groups: Sequence[int]) -> int:
        """Open groups take the verdict of a decided one."""
        if len(set(groups)) < 2:
            raise InputError("merging takes two groups or more")
        rows, verdicts = self._rows_of(groups), set(map(self._verdict, groups)) - {_UNDECIDED}
        if len(verdicts) > 1:
            raise InputError("these groups were decided differently: give them one name instead")
        return self._decide(verdicts.pop() if verdicts else _UNDECIDED, rows)

    def drop(self, ids: Sequence[str]) -> int:
        """Take strays out of their groups."""
        rows = self.records.rows(ids)
        if not ids or len(rows) < len(ids):
            raise InputError("dropping takes the ids of records in this folder")
        return self._decide(Verdict(state="dropped"), rows)

    def undo(self) -> int | None:
        if not self.decisions:
            raise InputError("there is nothing to undo")
        rows = self.decisions.undo()
        self._refresh()
        return int(self._group_of[rows[0]]) if len(rows) else None

    def _rows_of(self, groups: Sequence[int]) -> Indices:
        if not groups:
            raise InputError("no group was chosen")
        return np.concatenate([self.members(group) for group in dict.fromkeys(groups)])

    def _verdict(self, group: int) -> Verdict:
        return self.decisions.verdicts[group - self._first_pile] if group >= self._first_pile else _UNDECIDED

    def _decide(self, verdict: Verdict, rows: Indices) -> int:
        pile = self.decisions.add(verdict, rows)
        self._refresh()
        return self._first_pile + pile

    def _refresh(self) -> None:
        piles, recordings = self.decisions.piles, self.records.recordings
        self._group_of = np.where(piles < 0, self._clusters, self._first_pile + piles)
        span = int(recordings.max(initial=0)) + 1
        ids, firsts, sizes = np.unique(self._group_of, return_index=True, return_counts=True)
        seen_in = np.unique(np.unique(self._group_of * span + recordings) // span, return_counts=True)[1]
        # Ties go by first record, so that a group keeps its place in the list when it is named.
        order = np.lexsort((firsts, -sizes * seen_in))
        ranked = zip(*(column[order].tolist() for column in (ids, sizes, seen_in)), strict=True)
        groups = (Group(key, self._verdict(key).state, self._verdict(key).name, *counts) for key, *counts in ranked)
        self.groups = sorted(groups, key=lambda group: group.state == "dropped")
        """Ranked by size times the number of recordings, with the dropped records last."""
