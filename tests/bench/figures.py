"""What a benchmark yields, and how it is printed."""
from dataclasses import dataclass

COLUMNS = "  {:<44}{:>11}{:>11}{:>8}  {:<14}{}"


@dataclass
class Figure:
    """With a peer, `limit` bounds the ratio to it; without one, the value itself."""
    what: str
    unit: str
    value: float
    peer: float | None = None
    limit: float | None = None

    def _amount(self, number: float) -> str:
        digits = 0 if number >= 100 or number == int(number) else 1 if number >= 10 else 2
        return f"{number:,.{digits}f} {self.unit}".strip()

    def __str__(self) -> str:
        judged = self.value / self.peer if self.peer else self.value
        peer, ratio = (self._amount(self.peer), f"{judged:.2f}x") if self.peer else ("", "")
        target = verdict = ""
        if self.limit is not None:
            target = "<= " + (f"{self.limit:g}x" if self.peer else self._amount(self.limit))
            verdict = "met" if judged <= self.limit else "MISSED"
        return COLUMNS.format(self.what, self._amount(self.value), peer, ratio, target, verdict).rstrip()


HEADING = COLUMNS.format("", "flowrun", "peer", "ratio", "target", "").rstrip()
