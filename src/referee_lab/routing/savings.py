"""What routing saved, against asking the stronger model about every clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from referee_lab.questions.runs import read_exchanges
from referee_lab.storage.paths import Results


@dataclass(frozen=True)
class Bill:
    """One model's calls, over the folders of runs/ that the decisions rest on."""

    model: str
    price: float | None
    tasks: Sequence[str]

    def calls(self, results: Results[Path]) -> int:
        """Count the answered calls. A clip that was both sampled and routed was paid for once."""
        files = filter(Path.exists, (results.runs(task, self.model) for task in self.tasks))
        made = (call for file in files for call in read_exchanges(file) if call.reply.error is None)
        return len({hash((call.id, call.request, call.temperature, call.repeat)) for call in made})


@dataclass(frozen=True)
class Bills:
    referee: Bill
    stronger: Sequence[Bill]
    """The model that is escalated to comes first."""


def saving(results: Results[Path], bills: Bills, clips: int, unanswered: int) -> tuple[float | None, str]:
    """Return the share of the cost that was saved, and a sentence. `unanswered` clips await a person."""
    referee, stronger = bills.referee, bills.stronger
    cheap, dear = referee.calls(results), [(bill, bill.calls(results)) for bill in stronger]
    calls = sum(count for _, count in dear) + unanswered
    counted = f"{calls:,} answers of a stronger model or a person, labelling included, for {clips:,} clips"
    if referee.price is None or unanswered or not stronger or not (price := stronger[0].price):
        return None, f"Saved: {1 - calls / clips:.1%}, with {counted}, and {cheap:,} referee calls."
    spent = cheap * referee.price + sum(n * (price if bill.price is None else bill.price) for bill, n in dear)
    saved = 1 - spent / (clips * price)
    return saved, f"Cost saved: {saved:.1%}, with {counted}, and {cheap:,} referee calls."
