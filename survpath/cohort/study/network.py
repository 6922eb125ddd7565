"""The `[network]` table."""

from survpath.cohort.study.section import Section


class Network(Section, frozen=True):
    def expressions(self) -> list[str]:
        """Column names and SQL expressions whose columns the cohort must hold."""
        return []
