"""Say which episodes pass, by `route`'s decisions or by an audit's."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.audit.results.export_check import audited_verdicts, unconfirmed_line
from referee_lab.episodes_passing import FailedEpisode, judge_episodes, verdict_line
from referee_lab.errors import UserError
from referee_lab.pipeline.job import clips_in, running
from referee_lab.pipeline.settings.verdicts import ByAudit
from referee_lab.routing.decision import RouteDecision
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    rule, clips = job.params.decider, clips_in(job.input.clips)
    if isinstance(rule, ByAudit):
        passed, failed = audited_verdicts(rule.folder, list(clips), rule.min_share, rule.trim)
        if unconfirmed := unconfirmed_line(rule.folder, rule.trim):
            events.finding(unconfirmed)
    else:
        if rule.reviewed and not rule.reviewed.exists():
            raise UserError(
                f"export.reviewed: there is no {rule.reviewed}. Save review.html's download there."
            )
        decisions = read_records(job.input.decisions[0], RouteDecision)
        whole, failed = judge_episodes(decisions, clips.summary.left_out, rule.passing, rule.min_share)
        passed = dict.fromkeys(whole)
    write_records(job.output.failed, FailedEpisode, failed)
    write_json(job.output.passed, passed)
    events.finding(verdict_line(len(passed), len(failed), job.results / "failed_episodes.csv"))
