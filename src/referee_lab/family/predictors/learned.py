"""learned/: each pair's fitted router as plain numbers, and dev's features, which give its scores."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, JsonValue

from referee_lab.config.candidates import QUESTION_ONLY
from referee_lab.family.learner import LearnedRouter
from referee_lab.family.linear import Features
from referee_lab.family.scores import GoldClips, Kind, Predictor
from referee_lab.storage.files import replacing, write_text
from referee_lab.storage.paths import DEV_FEATURES, Results, learned_name
from referee_lab.storage.records import PairKey


class LearnedFile(BaseModel):
    """learned/NAME.json."""

    format: Literal[2] = 2
    encoder: dict[str, JsonValue] = {}
    precision: str | None = None
    """That in which the encoder ran."""
    not_run: str | None = None
    dev_clips: list[str] = []
    """The rows of the stored features."""
    routers: dict[str, dict[str, LearnedRouter]] = {}
    """By question, then by referee."""

    def router(self, pair: PairKey) -> LearnedRouter | None:
        return self.routers.get(pair[0], {}).get(pair[1])


def save_learned(out: Results[Path], files: Mapping[str, LearnedFile], dev: Sequence[Features]) -> None:
    """Write each name's routers, and the features of the clips that they all list."""
    for name, file in files.items():
        write_text(out / learned_name(name), file.model_dump_json() + "\n")
    with replacing(out / DEV_FEATURES, "wb") as stored:
        np.save(stored, np.array(dev, np.float16))


class LearnedFolder:
    """Scores dev by the stored routers, with no encoder."""

    def __init__(self, results: Results[Any]) -> None:
        self._results, self._files = results, dict[str, LearnedFile]()

    @cached_property
    def _features(self) -> Features:
        return np.asarray(np.load(io.BytesIO((self._results / DEV_FEATURES).read_bytes())))

    def file(self, name: str) -> LearnedFile:
        if name not in self._files:
            stored = (self._results / learned_name(name)).read_bytes()
            self._files[name] = LearnedFile.model_validate_json(stored)
        return self._files[name]

    def predictor(self, name: str, clips: GoldClips) -> Predictor:
        """Return a learned candidate's predictions for a pair, or those of `question only`."""
        file = self.file(name)
        kind: Kind = "reference" if name == QUESTION_ONLY else "learned"
        if not (router := file.router(clips.pair)):
            reason = file.not_run or "no training clip has gold."
            return replace(Predictor.absent(name, kind, len(clips), reason), trained=True)
        chances = router.chance_of_hard(self._features[clips.rows_in(file.dev_clips)])
        return replace(Predictor.by_chance(name, kind, chances), trained=True)
