"""Reading a label file as a study does."""

from referee_lab.config.label_file import LabelFile
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import read_labels
from tests.support.sampling import catalogue_of
from tests.support.studies import SAMPLE

HANDS = QuestionId("hands", ("yes", "no"))


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def empty_videos(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def read(path, root=SAMPLE, question=HANDS, warnings=None, cache=None, **keys):
    """Each label's episode, start, end and answer. A warning that the caller does not collect fails."""
    warned = [] if warnings is None else warnings
    file = LabelFile(file=path, **keys)
    labels = read_labels(file, catalogue_of(root, cache or path.parent), None, question, warn=warned.append)
    assert warnings is not None or not warned
    return [(label.episode.episode, label.start, label.end, label.answer) for label in labels]
