"""What a study's calls cost, whether or not the cache had their replies."""

from dataclasses import dataclass
from pathlib import Path

from referee_lab.report.study.models_used import ReportSettings
from referee_lab.routing.router_file import RouterFile
from referee_lab.routing.savings import Bill
from referee_lab.storage.paths import Results


@dataclass(frozen=True)
class Charge:
    """One model's calls, in all the parts that it plays."""

    model: str
    parts: list[str]
    calls: int
    price: float | None

    @property
    def total(self) -> float | None:
        return None if self.price is None else self.calls * self.price


@dataclass(frozen=True)
class StudyCost:
    """What the study cost, beside asking the stronger model. An amount is None where it has no price."""

    charges: list[Charge]
    clips: int
    """Counted once for each question."""
    calls: int
    spent: float | None
    stronger_price: float | None
    asking_the_stronger: float | None
    """About every clip of the study."""
    routed_clip: float | None
    """What a clip is expected to cost under the router."""


def study_cost(results: Results[Path], settings: ReportSettings, router: RouterFile, clips: int) -> StudyCost:
    """Count and price the calls that the results rest on, and what a routed clip would cost."""
    charges = []
    for model, price in settings.prices.items():
        parts = {
            query.task: its.part(query)
            for its in settings.pairs
            for query in its.queries
            if query.model == model
        }
        calls = Bill(model, price, list(parts)).calls(results)
        charges.append(Charge(model, list(dict.fromkeys(parts.values())), calls, price))
    priced = [charge.total for charge in charges if charge.total is not None]
    cheap = settings.prices[settings.routed[1]] if settings.routed else None
    dear, routed = settings.prices.get(settings.stronger or ""), None
    if router.share_accepted and cheap is not None and dear is not None:
        routed = (1 + router.extra_samples) * cheap + (1 - router.share_accepted) * dear
    return StudyCost(
        charges,
        clips,
        calls=sum(charge.calls for charge in charges),
        spent=sum(priced) if priced else None,
        stronger_price=dear,
        asking_the_stronger=None if dear is None else clips * dear,
        routed_clip=routed,
    )
