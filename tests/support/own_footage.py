"""Three small videos with a label file, and ways in which a user changes them."""

import hashlib
import re
import zipfile

from tests.support.videos import numbered, write_video

LABELS = "episode,start,end,answer\n" + "".join(
    f"{video}.mp4,{start},{start + 2},{answer}\n"
    for video in range(3)
    for start, answer in ((0, "yes"), (2, "no"))
)


def film(folder, video, first):
    write_video(folder / f"videos/{video}.mp4", [numbered(first + 37 * n) for n in range(8)], fps=2)


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def packed(archive):
    with zipfile.ZipFile(archive) as opened:
        return set(opened.namelist())


def correct_a_label(study, rng):
    lines = (study.folder / "labels.csv").read_text().splitlines()
    place = rng.randrange(1, len(lines))
    lines[place] = re.sub("yes|no", lambda said: "no" if said[0] == "yes" else "yes", lines[place])
    (study.folder / "labels.csv").write_text("\n".join(lines))


def touch_the_footage(study, rng):
    (study.folder / "videos/0.mp4").chmod(rng.choice([0o600, 0o644]))
    (study.folder / "videos/notes.txt").write_text(str(rng.random()))
