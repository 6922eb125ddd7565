"""The `[effects]` table."""

from survpath.cohort.study.section import Section


class Effects(Section, frozen=True):
    confounders: list[str] | None = None

    def expressions(self) -> list[str]:
        """Column names and SQL expressions whose columns the cohort must hold."""
        return self.confounders or []
