"""What the names in a study stand for."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from survpath.cohort.cells.words import name_key
from survpath.cohort.expressions import columns_of
from survpath.cohort.study import Study
from survpath.errors import StudyError


class Names:
    """Gives each column one spelling, however rules spell it, and follows derived columns back to the file."""

    def __init__(self, study: Study, preferred: Iterable[str] = ()) -> None:
        self.study = study
        automatic = [name for name, rules in study.features.items() if rules == "auto"]
        self._spellings: dict[str, str] = {}
        self.respelt: dict[str, str] = {}  # each name that `spell` has changed, and to what
        for name in (*study.rename, *study.derived, *automatic, *preferred):
            self.spell(name)
        self.reads = {name: self.read_by(sql) for name, sql in study.derived.items()}
        try:
            order = list(TopologicalSorter(self.reads).static_order())
        except CycleError as error:
            raise StudyError(
                f"derived.{error.args[1][0]} is computed from itself. Give the result a name of its own, "
                "or give the file's column another under [rename]."
            ) from None
        self.derived = [name for name in order if name in study.derived]  # each after those that it reads
        self._inputs: dict[str, list[str]] = {}
        for name in self.derived:
            self._inputs[name] = self.inputs(self.reads[name])
        self.rules = {sql: self.read_by(sql) for rules in study.features.values() if rules != "auto" for sql in rules}
        self.features = {
            name: [self.spell(name)] if rules == "auto" else _once(c for sql in rules for c in self.rules[sql])
            for name, rules in study.features.items()
        }
        self.treatments = {name: self.read_by(sql) for name, sql in study.treatments.items()}
        self.feature_sources = self.inputs(chain.from_iterable(self.features.values()))  # in the file
        self.treatment_columns = _once(chain.from_iterable(self.treatments.values()))

    def spell(self, name: str) -> str:
        spelling = self._spellings.setdefault(name_key(name), name)
        if spelling != name:
            self.respelt[name] = spelling
        return spelling

    def read_by(self, sql: str) -> list[str]:
        return _once(map(self.spell, columns_of(sql)))

    def inputs(self, names: Iterable[str]) -> list[str]:
        """These columns, with each derived one replaced by those that it is computed from."""
        return _once(source for name in names for source in self._inputs.get(name, [name]))

    def derived_for(self, names: Iterable[str]) -> list[str]:
        """The derived columns that must be computed to get these, in order."""
        needed = set(names)
        for name in reversed(self.derived):
            if name in needed:
                needed.update(self.reads[name])
        return [name for name in self.derived if name in needed]

    def header(self, name: str) -> str:
        """What the file calls a column."""
        return self.study.rename.get(self.spell(name), name)

    def header_keys(self, names: Iterable[str]) -> set[str]:
        return {name_key(self.header(name)) for name in self.inputs(names)}


def _once(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
