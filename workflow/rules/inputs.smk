# The functions that list a rule's files, where the config decides how many there are.

from referee_lab.config import DEV, TRAIN, ByModel
from referee_lab.family.pairs import pairs_of
from referee_lab.pipeline.batches import ask_batch_names, cpu_batch_names
from referee_lab.pipeline.settings.footage import footage_settings, sample_footage
from referee_lab.pipeline.settings.rules import RULES, embedding

PAIRS = pairs_of(study) if study.referee else []


def clips_of(footage):
    return work / "footage" / footage / "clips.jsonl"


def labelled_clips(question, split=DEV):
    """Name the table of a question's clips that holds their true answers."""
    by_model = isinstance(study.labels_of(question.name, split), ByModel)
    table = clips_of(sample_footage(question, split))
    return table.with_name("labelled.jsonl") if by_model else table


def unlabelled_clips(tables):
    """Name the lists of the clips that a labelling model gave no answer."""
    return [table.with_name("unlabelled.csv") for table in tables if table.name == "labelled.jsonl"]


SAMPLES = [sample_footage(question, split) for question in study.questions for split in study.splits]
LABELLED_CLIPS = [labelled_clips(question, split) for question in study.questions for split in study.splits]
DEV_CLIPS = [labelled_clips(question) for question in study.questions]


def batches_of(footage):
    return cpu_batch_names(plan().pick(footage_settings, footage), study.batches)


def cut_batches(*footage):
    """Return the input function for the batches that cut these clips. Few clips need none."""

    def parts(wildcards):
        batches = {name: batches_of(name) for name in with_wildcards(footage, wildcards)}
        return [
            work / "parts/cut" / name / batch for name, its in batches.items() if its[1:] for batch in its
        ]

    return with_plain_errors(parts)


def embed_batches(*footage):
    """Return the input function for the batches that embed these clips, if anything needs that."""

    def parts(wildcards):
        names = [name for name in with_wildcards(footage, wildcards) if plan().pick(embedding, name)]
        return [work / "parts/embed" / name / batch for name in names for batch in batches_of(name)]

    return with_plain_errors(parts)


def asking(role):
    return plan().settings(role).values["asking"]


def ask_batches(role):
    """Return the input function for the batches that ask this rule's models."""

    def parts(wildcards):
        return [
            work / "parts/ask" / role / name for name in ask_batch_names(asking(role), GPUS, study.batches)
        ]

    return with_plain_errors(parts)


def replies_of(*roles):
    """Name the files under runs/ and asked/ that these rules write. A rule that cannot run has none."""
    return [results / name for role in roles for name in _reply_names(role)]


@functools.cache
def _reply_names(role):
    try:
        return [name for query in RULES[role].picks["asking"](study).queries for name in query.files]
    except UserError:
        return []


def asked_about(wildcards):
    inputs = ASKED_ABOUT[wildcards.role]
    return {name: files(wildcards) if callable(files) else files for name, files in inputs.items()}


def needs_of_model(wildcards):
    return asking(wildcards.role).backends[wildcards.model].resources(GPUS)


def embedded_splits(wildcards):
    batches = batches_of(sample_footage(study.question, TRAIN)) if study.train else []
    return [work / "parts/embed_splits" / batch for batch in batches]


def estimated_clips(wildcards):
    return [clips_of(name) for name in plan().settings("estimate").values["planned"].purposes]
