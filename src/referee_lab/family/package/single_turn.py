"""The eval for verifiers 0.2, which `prime eval run` uses up to prime 0.7.7."""

from typing import Any

import verifiers as vf
from datasets import Dataset

from .items import EVAL, clips, content, exact_match


class ClipEnv(vf.SingleTurnEnv):
    async def setup_state(self, state: Any) -> Any:
        # Arrow gives each part of a message the other parts' keys as nulls, which strict servers refuse.
        state["prompt"] = [vf.UserMessage(content=content(state["info"]))]
        return state


def correct_answer(completion: list[Any], answer: str, state: Any, **_: Any) -> float:
    return exact_match(vf.Parser().parse_answer(completion) or "", answer, bool(state.get("is_truncated")))


def load_environment() -> Any:
    rows = [
        {
            "prompt": [{"role": "user", "content": content(clip)}],
            "answer": clip["answer"],
            "info": {"id": clip["id"], "frames": clip["frames"]},
        }
        for clip in clips()
    ]
    return ClipEnv(
        dataset=Dataset.from_list(rows),
        rubric=vf.Rubric(funcs=[correct_answer]),
        sampling_args={"temperature": EVAL["temperature"]},
    )
