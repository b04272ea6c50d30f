"""Pieces of a PDF page's text, with their places."""

from dataclasses import dataclass


@dataclass(slots=True)
class Run:
    """Words that stand together on one line. Heights count upwards."""

    text: str
    left: float
    bottom: float
    right: float
    top: float
    is_ruled_off: bool = False
    """Whether a rule stands between it and the run before."""

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def shares_line_with(self, other: "Run") -> bool:
        return min(self.top, other.top) - max(self.bottom, other.bottom) > min(self.height, other.height) / 2


def lines_of_runs(runs: list[Run]) -> list[list[Run]]:
    lines: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: -(run.top + run.bottom)):
        if lines and run.shares_line_with(lines[-1][0]):
            lines[-1].append(run)
        else:
            lines.append([run])
    return [sorted(line, key=lambda run: run.left) for line in lines]


def upright(box: tuple[float, float, float, float], turns: int) -> tuple[float, float, float, float]:
    """The box as it lies once text that was turned clockwise by so many quarters is turned back."""
    for _ in range(turns):
        left, bottom, right, top = box
        box = (-top, left, -bottom, right)
    return box


def is_bullet(text: str) -> bool:
    """Word prints its bullets from a font of symbols, as private characters."""
    return len(text) == 1 and (text in "•◦▪▫●○■□‣⁃" or "\ue000" <= text <= "\uf8ff")
