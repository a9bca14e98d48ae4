"""A measured figure beside the value that is required of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def passes(self) -> bool:
        high_enough = self.at_least is None or self.value >= self.at_least
        return high_enough and (self.at_most is None or self.value <= self.at_most)

    def __str__(self) -> str:
        bounds = {">=": self.at_least, "<=": self.at_most}
        required = " ".join(
            f"{sign} {bound}" for sign, bound in bounds.items() if bound is not None
        )
        verdict = "" if not required else "pass" if self.passes else "FAIL"
        return f"{self.name:<46}{self.value:>8.3f}  {required:<9}{verdict:<6}{self.detail}".rstrip()
