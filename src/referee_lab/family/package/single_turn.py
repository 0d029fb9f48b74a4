"""The eval for verifiers 0.2, which `prime eval run` uses up to prime 0.7.7."""

from typing import Any

import verifiers as vf
from datasets import Dataset

from .items import EVAL, SPLITS, clips, content, exact_match


class ClipEnv(vf.SingleTurnEnv):
    async def setup_state(self, state: Any) -> Any:
        # Frames are read only now, so that a large split takes no memory.
        state["prompt"] = [
            vf.UserMessage(content=content(state["info"]["frames"], state["info"].get("instruction")))
        ]
        return state


def correct_answer(completion: list[Any], answer: str, state: Any, **_: Any) -> float:
    return exact_match(vf.Parser().parse_answer(completion) or "", answer, bool(state.get("is_truncated")))


def _dataset(split: str) -> Dataset:
    prompt = [{"role": "user", "content": " ".join(EVAL["prompt"])}]
    rows = []
    for clip in clips(split):
        info = {"id": clip["id"], "frames": clip["frames"], "instruction": clip.get("task")}
        rows.append({"prompt": prompt, "answer": clip["answer"], "info": info})
    return Dataset.from_list(rows)


def load_environment(split: str = "dev") -> Any:
    """Return the eval, which scores `split`. A trainer gets the training split, and never the scored one."""
    return ClipEnv(
        dataset=_dataset("train") if "train" in SPLITS else None,
        eval_dataset=_dataset(split),
        rubric=vf.Rubric(funcs=[correct_answer]),
        sampling_args={"temperature": EVAL["temperature"]},
    )
