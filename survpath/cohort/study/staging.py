"""The `[staging]` table."""

from typing import Annotated, Literal

from msgspec import Meta

from survpath.cohort.study.section import Section


class OwnSystem(Section, frozen=True):
    value: str  # a column, or an SQL expression on one row
    order: list[str | int | float] = []  # the stages, best first


class Staging(Section, frozen=True):
    systems: list[str] = []
    assume: dict[str, bool | int | float | str] = {}
    custom: dict[str, str | OwnSystem] = {}
    no_viable_tumour: Literal["separate", "lowest"] = "separate"
    bclc_single_large: Literal["A", "B"] = "A"
    lesions_capped_at: Annotated[int, Meta(ge=1)] | None = None
    art_treatment: str | None = None
    art_max_days: Annotated[float, Meta(gt=0)] | None = None

    def own_systems(self) -> dict[str, OwnSystem]:
        return {name: OwnSystem(value=own) if isinstance(own, str) else own for name, own in self.custom.items()}

    def expressions(self) -> list[str]:
        """Column names and SQL expressions whose columns the cohort must hold."""
        return [own.value for own in self.own_systems().values()]
