"""One figure of the benchmark."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    limit: float
    detail: str = ""
    is_least: bool = False
    """Whether the value must reach the limit, and not stay within it."""

    @property
    def verdict(self) -> str:
        holds = self.value >= self.limit if self.is_least else self.value <= self.limit
        return "ok" if holds else "MISS"
