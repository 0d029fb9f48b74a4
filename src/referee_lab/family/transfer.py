"""transfer.csv: what a predictor learned on one referee, scored against the gold of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from referee_lab.family.scoring import Bench, Ranking

TRANSFER = "transfer.csv"


@dataclass(frozen=True, kw_only=True)
class _Transfer:
    question: str
    predictor: str
    trained_on: str
    scored_on: str
    scored: int
    accuracy: float | None
    auroc: float | None


@dataclass(frozen=True, kw_only=True)
class TransferRow(Ranking, _Transfer):
    """A row of transfer.csv. It rests on the clips that have gold with both referees."""


def transfer_rows(benches: Sequence[Bench]) -> Iterator[TransferRow]:
    """Score each trained candidate of each pair on every referee of the same question."""
    for source in benches:
        question, trained_on = source.clips.pair
        for predictor in source.predictors:
            if not (predictor.is_candidate and predictor.trained and predictor.scored.any()):
                continue
            for target in (bench for bench in benches if bench.clips.pair[0] == question):
                row = target.score(predictor.take(target.clips.rows_in(source.clips.ids)))
                yield TransferRow(
                    question=question,
                    predictor=predictor.name,
                    trained_on=trained_on,
                    scored_on=target.clips.pair[1],
                    **row.columns_of(TransferRow),
                )
