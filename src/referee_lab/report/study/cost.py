"""What a study's calls cost, whether or not the cache had their replies."""

from dataclasses import dataclass
from pathlib import Path

from referee_lab.report.study.models_used import ModelsUsed
from referee_lab.routing.compare import coverage_of
from referee_lab.routing.router_file import RouterFile
from referee_lab.routing.savings import Bill
from referee_lab.storage.paths import Results


@dataclass(frozen=True)
class Charge:
    model: str
    parts: list[str]
    calls: int
    price: float | None

    @property
    def total(self) -> float | None:
        return None if self.price is None else self.calls * self.price


@dataclass(frozen=True)
class StudyCost:
    """An amount is None where it has no price."""

    charges: list[Charge]
    calls: int
    spent: float | None
    stronger_price: float | None
    asking_the_stronger: float | None
    """About every clip of the study."""
    routed_clip: float | None
    """What a clip is expected to cost under the router."""


def study_cost(results: Results[Path], models: ModelsUsed, router: RouterFile, clips: int) -> StudyCost:
    """Count and price the calls that the results rest on, and what a routed clip would cost."""
    charges = []
    for model, price in models.prices.items():
        own = [query for query in models.queries if query.model == model]
        calls = Bill(model, price, [query.task for query in own]).calls(results)
        charges.append(Charge(model, [models.part(query) for query in own], calls, price))
    priced = [charge.total for charge in charges if charge.total is not None]
    cheap, dear = (
        models.prices[models.referee.model],
        models.prices[models.stronger] if models.stronger else None,
    )
    routed = None
    if router.threshold is not None and cheap is not None and dear is not None:
        routed = (1 + router.extra_samples) * cheap + (1 - coverage_of(router)) * dear
    return StudyCost(
        charges,
        calls=sum(charge.calls for charge in charges),
        spent=sum(priced) if priced else None,
        stronger_price=dear,
        asking_the_stronger=None if dear is None else clips * dear,
        routed_clip=routed,
    )
