"""The `[staging]` table."""

from survpath.cohort.study.section import Section


class Staging(Section, frozen=True):
    systems: list[str] = []
    assume: dict[str, bool | int | float | str] = {}

    def expressions(self) -> list[str]:
        """Column names and SQL expressions whose columns the cohort must hold."""
        return []
