"""report.html: one page that needs no network."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from referee_lab.family.baselines import Baseline, ceilings, percent
from referee_lab.family.design import Omission
from referee_lab.family.folders import DAMAGE, Family
from referee_lab.family.gold import Gold, read_gold
from referee_lab.family.soundness import winners
from referee_lab.family.study_record import StudyRecord
from referee_lab.family.validation import Check, Validation, failed
from referee_lab.files import Row, read_json
from referee_lab.paths import Results
from referee_lab.questions.passes import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, Pass
from referee_lab.questions.runs import Run, read_runs
from referee_lab.records import read_records
from referee_lab.report.gallery import MAX_GALLERY_CLIPS, MAX_SHOWN_CHARS, gallery
from referee_lab.report.rendering import TEMPLATES
from referee_lab.routing.comparison import probe_verdict
from referee_lab.routing.router_file import RouterFile

MAX_LEFT_OUT_ROWS = 200
_SPEAKERS = {
    LABELS: "labeller",
    ROUTE_CALL: "temperature 0",
    AGREEMENT: "extra sample",
    ESCALATION: "stronger model",
}


def verdict(
    study: StudyRecord, checks: Sequence[Check], gold: Sequence[Gold], baselines: Sequence[Baseline]
) -> str:
    if broken := failed(checks):
        return f"Do not use these results: the family fails {', '.join(broken)}."
    hard, shared = sum(row.gold == "hard" for row in gold), ceilings(gold)
    referee, share = study["referee"]["model"], percent(hard / len(gold))
    opening = f"{referee} finds {hard:,} of {len(gold):,} clips hard ({share})."
    scored = [row for row in baselines if row.scored]
    if not scored:
        return f"{opening} No candidate was scored on predicting which."
    ahead = [row for row in scored if row.model in winners(scored)]
    best = max(ahead or scored, key=lambda row: row.accuracy or 0)
    constant = f'always answering "{shared.constant_answer}" ({percent(shared.constant_accuracy)})'
    accuracy = percent(best.accuracy)
    if ahead:
        return f"{opening} {best.model} predicts which with {accuracy} accuracy, which beats {constant}."
    return f"{opening} At predicting which, the best candidate ({accuracy}) is not shown to beat {constant}."


def _replies(
    results: Results[Path], family: Family, further: Sequence[Pass]
) -> Iterator[tuple[str, Iterable[Run]]]:
    with suppress(*DAMAGE):
        yield f"referee {family.study['referee']['model']}", family.referee
        yield from ((f"candidate {model}", runs) for model, runs in family.router.replies.items())
    for one in further:
        yield f"{_SPEAKERS[one.task]} {one.model}", read_runs(results.runs(one.task, one.model))


def report_page(
    results: Results[Path], family: Family, validation: Validation, curves: Row, further: Sequence[Pass]
) -> str:
    gold, baselines = read_gold(results / "gold.csv"), list(read_records(results / "baselines.csv", Baseline))
    left_out, cards = (
        list(read_records(results / "left_out.csv", Omission)),
        gallery(family, _replies(results, family, further)),
    )
    return TEMPLATES.get_template("report.html").render(
        study=family.study,
        verdict=verdict(family.study, validation["checks"], gold, baselines),
        checks=validation["checks"],
        statuses=Counter(check["status"] for check in validation["checks"]),
        baselines=baselines,
        ceilings=ceilings(gold),
        curves=curves,
        router=RouterFile.model_validate(read_json(results / "router.json")),
        probe_verdict=probe_verdict(curves["figures"]),
        cards=cards,
        speakers=list(
            dict.fromkeys(reply["speaker"] for card in cards for reply in card["replies"] if reply["outcome"])
        ),
        clip_count=len(family.question.rows),
        left_out=left_out,
        limits={"clips": MAX_GALLERY_CLIPS, "characters": MAX_SHOWN_CHARS, "left_out": MAX_LEFT_OUT_ROWS},
    )
