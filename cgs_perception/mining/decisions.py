"""What a person has said of the records: a file for each decision, of which the last on a record counts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from cgs_perception.detections import Indices
from cgs_perception.media.datasets import plain_name
from cgs_perception.mining.folder import read_json, write_json
from cgs_perception.mining.records import Records

State = Literal["open", "named", "background", "dropped"]


class Verdict(BaseModel, frozen=True):
    state: State
    """`open` is a merge of groups that have no name yet."""
    name: str = ""


class _Decision(Verdict, frozen=True):
    records: list[str]
    """By id, so that it holds however later runs group them. It never covers records that were mined after it."""


class Decisions:
    """Each decision puts its records on a pile. Those of one name share a pile, and so do all dropped ones."""

    def __init__(self, records: Records) -> None:
        self._records, self._folder = records, records.folder.path / "decisions"
        self.verdicts: list[Verdict] = []
        """Of each pile."""
        self.piles: Indices = np.full(len(records), -1)
        """Each record's pile, or -1."""
        self._shared: dict[tuple[State, str], int] = {}
        self._history: list[tuple[Path, Indices, Indices]] = []
        for file in sorted(self._folder.glob("[0-9]" * 8 + ".json")):
            decision = read_json(file, _Decision)
            self._apply(file, Verdict(state=decision.state, name=decision.name), records.rows(decision.records))

    def __len__(self) -> int:
        return len(self._history)

    def add(self, verdict: Verdict, rows: Indices) -> int:
        """Save the decision, then apply it. Returns the pile."""
        file = self._folder / f"{int(self._history[-1][0].stem) + 1 if self._history else 1:08d}.json"
        write_json(file, _Decision(state=verdict.state, name=verdict.name, records=self._records.ids[rows].tolist()))
        return self._apply(file, verdict, rows)

    def undo(self) -> Indices:
        """Take back the last decision. Returns its rows."""
        file, rows, before = self._history[-1]
        file.unlink()
        self._history.pop()
        self.piles[rows] = before
        self.verdicts.pop()
        self._shared = {key: pile for key, pile in self._shared.items() if pile < len(self.verdicts)}
        return rows

    def having(self, state: State) -> Iterator[tuple[str, Indices]]:
        """The name and rows of each pile in that state."""
        for pile in np.unique(self.piles[self.piles >= 0]).tolist():
            if self.verdicts[pile].state == state:
                yield self.verdicts[pile].name, np.flatnonzero(self.piles == pile)

    def _apply(self, file: Path, verdict: Verdict, rows: Indices) -> int:
        pile = len(self.verdicts)
        self.verdicts.append(verdict)
        if verdict.state in ("named", "dropped"):
            pile = self._shared.setdefault((verdict.state, plain_name(verdict.name)), pile)
            self.verdicts[-1] = self.verdicts[pile]
        self._history.append((file, rows, self.piles[rows]))
        self.piles[rows] = pile
        return pile
