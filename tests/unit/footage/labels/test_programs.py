"""Each file is written as the program's own exporter writes it."""

import csv
import io
import itertools
import json

import pytest

from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.clips.label_table import LabelTable
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import JUDGE_FILE, LABEL_FILE, LabelReader
from tests.support.label_files import HANDS, empty_videos, read, saved
from tests.support.sampling import catalogue_of

SPANS = [(1, 3.5, "yes"), (65, 67, "no")]
EXPECTED = [("take.mp4", *span) for span in SPANS]
UPLOAD = "/data/upload/3/1a2b3c4d-take.mp4"
MEDIA = '"#file:///C:/My%20videos/{} -- offset: {}, duration: 00:02:00.000 / 120.000 / 120000"\n'
ELAN_FORMATS = {
    "hh:mm:ss.ms": lambda t: f"00:{t // 60:02.0f}:{t % 60:06.3f}",
    "ss.msec": lambda t: str(float(t)),
    "msec": lambda t: str(round(t * 1000)),
    "PAL": lambda t: f"00:{t // 60:02.0f}:{t % 60 // 1:02.0f}:{t % 1 * 25:02.0f}",
}
SOME_FORMATS = [
    forms
    for count in range(1, 5)
    for forms in itertools.combinations(ELAN_FORMATS, count)
    if forms != ("PAL",)
]


@pytest.fixture
def labels(tmp_path):
    videos = empty_videos(tmp_path / "videos", "take.mp4", "side.mp4")
    return lambda text, name="export.txt", **keys: read(saved(tmp_path / name, text), videos, **keys)


def elan_times(start, end, forms, duration=True):
    return [ELAN_FORMATS[form](time) for time in [start, end, end - start][: 2 + duration] for form in forms]


def elan(lead=("default", ""), forms=("hh:mm:ss.ms", "ss.msec"), duration=True, tail=(), spans=SPANS):
    rows = ([*lead, *elan_times(start, end, forms, duration), label, *tail] for start, end, label in spans)
    return "".join("\t".join(row) + "\n" for row in rows)


def elan_columns(forms, words=("Begin Time", "End Time", "Duration"), separator="\t"):
    rows = [[*(f"{word} - {form}" for word in words for form in forms), "hands", "talk", "File"]]
    rows += [[*elan_times(start, end, forms), label, "", "take.eaf"] for start, end, label in SPANS]
    rows += [[*elan_times(8, 9, forms), "", "well then", "take.eaf"]]
    return "".join(separator.join(row) + "\n" for row in rows) + "\n"


@pytest.mark.parametrize("forms", SOME_FORMATS, ids="+".join)
def test_elan_is_read_whichever_columns_were_ticked(labels, forms):
    for lead, duration in itertools.product([("a", ""), ("a", "7"), ("a",), ()], [True, False]):
        assert labels(elan(lead, forms, duration), "take.txt") == EXPECTED, (lead, duration)
    assert labels(elan_columns(forms)) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        MEDIA.format("take.mp4", 0) + MEDIA.format("take.wav", 0) + "\n" + elan(),
        elan(tail=["take.eaf", "C:\\work\\take.eaf"]),
        '"#take.eaf"\n' + elan() + "\n",
        elan(tail=["take.eaf"], forms=["msec"], duration=False, spans=[(1, 3.5, "1"), (65, 67, "0")]),
        elan(lead=["hands"], tail=["take.eaf"]) + elan(["talk"], spans=[(1, 2, '"So," he said')]),
        elan_columns(["ss.msec"], ["Temps de départ", "temps de fin", "Durée"]),
        elan_columns(["hh:mm:ss.ms"], separator=",").replace("yes", '"yes  [a12]"'),
    ],
)
def test_each_kind_of_elan_export_gives_the_same_labels(labels, text):
    assert labels(text) == EXPECTED


def test_an_export_of_several_elan_documents_keeps_their_videos_apart(labels):
    text = "".join(MEDIA.format(name, 0) + elan() + "\n" for name in ("take.mp4", "side.mp4"))
    assert labels(text) == EXPECTED + [("side.mp4", *span) for span in SPANS]


def timeline(spans=SPANS):
    """At 24 frames a second, counted from 1, and with the last one inside."""
    return [
        {"ranges": [{"start": start * 24 + 1, "end": end * 24}], "timelinelabels": [label.title()]}
        for start, end, label in spans
    ]


def label_studio(form, *annotations, video=UPLOAD):
    """One task's export. Each annotation maps a control's name to its results."""
    if form == "json":
        done = [
            {
                "id": person,
                "completed_by": person,
                "was_cancelled": False,
                "result": [{"from_name": n, "to_name": "video", "value": v} for n in own for v in own[n]],
            }
            for person, own in enumerate(annotations, start=1)
        ]
        skipped = {"completed_by": 9, "was_cancelled": True, "result": done[0]["result"][:1] * 2}
        return json.dumps([{"id": 1, "annotations": [*done, skipped], "data": {"video": video}}], indent=2)
    records = [
        {"video": video, "id": 1, "annotator": person, "annotation_id": person, "lead_time": 4.2}
        | {
            name: values[0]["choices"][0] if "choices" in values[0] else values
            for name, values in own.items()
        }
        for person, own in enumerate(annotations, start=1)
    ]
    if form == "json-min":
        return json.dumps(records, indent=2)
    writer = csv.DictWriter(file := io.StringIO(), sorted(records[0]), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, list) else v for k, v in r.items()} for r in records)
    return file.getvalue()


@pytest.mark.parametrize("form", ["json", "json-min", "csv"])
def test_each_form_of_label_studios_export_gives_the_same_labels(labels, form):
    on_sound = [{"start": start, "end": end, "channel": 0, "labels": [label]} for start, end, label in SPANS]
    assert labels(label_studio(form, {"videoLabels": timeline()}), fps=24) == EXPECTED
    assert labels(label_studio(form, {"a": on_sound}, {"a": on_sound}, video="s3://b/c/take.mp4")) == EXPECTED
    assert labels(label_studio(form, {"choice": [{"choices": ["No"]}]})) == [("take.mp4", None, None, "no")]


def via(header, cells):
    rows = [f'"1_{n}","[""take.mp4""]",{cells(*span)}' for n, span in enumerate(SPANS)]
    return "\n".join(["# Exported using VGG Image Annotator", *header, *rows])


OPTION = {"yes": 0, "no": 1}
VIA_ATTRIBUTES = {
    "1": {"aname": "TEMPORAL-SEGMENTS", "type": 1, "options": {"default": "Default"}},
    "2": {"aname": "Seen", "type": 3, "options": {"0": "Yes", "1": "No"}},
}
VIA_METADATA = via(
    [
        '# - metadata of {""1"":""3""} indicates attribute with id "1" set to an attribute option',
        f"# ATTRIBUTE = {json.dumps(VIA_ATTRIBUTES)}",
        "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata",
    ],
    lambda start, end, label: f'0,"[{start},{end}]","[]","{{""1"":""_DEFAULT"",""2"":""{OPTION[label]}""}}"',
)
VIA_SEGMENTS, VIA_NUMBERED_SEGMENTS = (
    via(
        ["# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata"],
        lambda start, end, label, spell=spell: f'{start},{end},"{{""Seen"":""{spell(label)}""}}"',
    )
    for spell in (str, OPTION.get)
)


@pytest.mark.parametrize("text", [VIA_METADATA, VIA_SEGMENTS], ids=["metadata", "segments"])
def test_both_of_vias_exports_give_the_same_labels(labels, text):
    assert labels(text) == EXPECTED


OTHER_WORDS = [(1, 3.5, "Hand seen"), (65, 67, "none"), (70, 71, "unsure")]
AMBIGUOUS = {
    "two tiers": (
        elan(["ann"], tail=["take.eaf"]) + elan(["bo"], spans=[(1, 2, "no")], tail=["take.eaf"]),
        '"ann", "bo".*tier: ann',
        {"tier": "ann"},
    ),
    "no video": (elan(), "which video.*video: NAME", {"video": "take"}),
    "two videos": (
        MEDIA.format("side.mp4", 0) + MEDIA.format("take.mp4", 0) + elan(),
        '"side.mp4", "take.mp4".*video: side.mp4',
        {"video": "take.mp4"},
    ),
    "an offset": (
        MEDIA.format("take.mp4", 500) + elan(spans=[(0.5, 3, "yes"), (64.5, 66.5, "no")]),
        "offset: 0.5",
        {"offset": 0.5},
    ),
    "other words": (
        elan(tail=["take.eaf"], spans=OTHER_WORDS),
        'answers: {"Hand seen": yes}',
        {"answers": {"Hand seen": True, "none": False, "unsure": None}},
    ),
    "frames with no rate": (label_studio("csv", {"a": timeline()}), "Set `fps`", {"fps": 24}),
    "numbered options": (VIA_NUMBERED_SEGMENTS, "number of an option", {"answers": {0: True, 1: False}}),
    "two pairs of times": (
        "episode,clip_start_sec,clip_end_sec,video_start_sec,video_end_sec,answer\n"
        "take,1,3.5,11,13.5,yes\ntake,65,67,75,77,no",
        '"video_start_sec" and "video_end_sec" give another span than "clip_.*times: clip_start_sec',
        {"times": "clip_start_sec"},
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguous_file_is_refused_with_the_key_that_settles_it(labels, case):
    text, message, keys = AMBIGUOUS[case]
    with pytest.raises(UserError, match=message):
        labels(text)
    assert labels(text, **keys) == EXPECTED


@pytest.mark.parametrize("form", ["json", "csv"])
def test_annotators_who_differ_are_named_and_one_can_be_chosen(labels, form):
    text = label_studio(form, {"a": timeline([(1, 3.5, "no")])}, {"a": timeline()})
    with pytest.raises(UserError, match=r'annotators "1" and "2".*annotator: 1'):
        labels(text, fps=24)
    assert labels(text, fps=24, annotator=2) == EXPECTED


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (elan(), {"tier": "hand"}, 'no labels under "hand".*"default"'),
        (elan(tail=["take.eaf"]) + "default\t\t00:01:10\n", {}, "row 3: its times cannot be read"),
        (elan(spans=[(1, 2, "")]), {}, "holds no label"),
        (elan_columns(["PAL"]), {}, "row 2: its times cannot be read"),
        ("video,start,end,label\ntake,1.0,3.0,yes", {}, "no header"),
        ("a\t\t1\t3\t2\tyes\n", {}, "no header"),
        (label_studio("json", {"a": timeline()}), {"fps": 24, "annotator": "ann"}, 'Use one of "1"'),
        (label_studio("json", {"a": timeline()})[:-9], {}, "not valid JSON"),
        (label_studio("json", {"a": [{"ranges": 3, "labels": ["yes"]}]}), {}, "row 1: this is not as"),
        (label_studio("csv", {"a": timeline(), "b": [{"choices": ["no"]}]}), {"tier": "b"}, "as JSON"),
        ("[{}" + "[" * 100_000, {}, "not valid JSON"),
        (VIA_METADATA.replace("[1,3.5]", "[1]"), {}, "row 5: it labels a single frame"),
        ("episode,answer\ntake,yes", {"tier": "a"}, "`tier` is for exports"),
        ("episode,start,end,answer\ntake,1,2,yes", {"times": "von"}, "Correct `times`"),
        ("episode,answer\nfile:///a/take.mp4,yes\nfile:///b/take.mp4,no", {}, "both fit take.mp4"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_for_sure_is_refused(labels, text, keys, message):
    with pytest.raises(UserError, match=message):
        labels(text, **keys)


def test_one_export_answers_several_checks_of_an_audit(tmp_path):
    catalogue, lit = (
        catalogue_of(empty_videos(tmp_path / "v", "take.mp4"), tmp_path),
        QuestionId("lit", ("yes", "no")),
    )
    path = saved(tmp_path / "take.txt", elan(["a"]) + elan(["b"], spans=[(1, 2, "?")]))

    def answers(**keys):
        with LabelReader(
            LabelFile(file=path, **keys), catalogue, {HANDS: None, lit: None}, JUDGE_FILE
        ) as reader:
            return [[label.answer for label in own] for own in reader.labels().values()]

    with pytest.raises(UserError, match=r"tier: \{hands: a\}"):
        answers()
    assert answers(tier={"hands": "a", "lit": "b"}) == [["yes", "no"], ["?"]]


def test_the_app_never_writes_over_an_export(tmp_path):
    catalogue = catalogue_of(empty_videos(tmp_path / "v", "take.mp4"), tmp_path)
    with pytest.raises(UserError, match="exported by another program"):
        LabelTable.read(saved(tmp_path / "via.csv", VIA_SEGMENTS), catalogue, None, HANDS, [], LABEL_FILE)
