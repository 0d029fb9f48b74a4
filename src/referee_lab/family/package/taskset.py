"""The eval for verifiers 0.4."""

from collections.abc import Iterator
from typing import Any, Literal

import aiohttp
import verifiers.v1 as vf

from .items import EVAL, clips, content, exact_match


class ClipData(vf.TaskData):
    answer: str


class ClipTask(vf.Task[ClipData]):
    @vf.reward
    async def correct_answer(self, trace: vf.Trace) -> float:
        return exact_match(trace.last_reply, self.data.answer, trace.is_truncated)


class ClipTasksetConfig(vf.TasksetConfig):
    split: Literal["dev", "train"] = "dev"


class ClipTaskset(vf.Taskset[ClipTask, ClipTasksetConfig]):
    def load(self) -> Iterator[ClipTask]:
        """Yield the split's tasks. A clip's frames are read when its task is taken."""
        for clip in clips(self.config.split):
            prompt = [vf.UserMessage(content=content(clip["frames"], clip.get("task")))]
            yield ClipTask(ClipData(id=clip["id"], prompt=prompt, answer=clip["answer"]), self.config.task)


class ClipHarness(vf.Harness[vf.HarnessConfig]):
    """One chat completion from this process. The built-in harnesses start a process for every item."""

    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self, ctx: Any, trace: Any, runtime: Any, endpoint: str, secret: str, mcp_urls: Any, data: ClipData
    ) -> Any:
        messages = [message.model_dump(mode="json", exclude_none=True) for message in data.prompt]
        body = {"model": ctx.model, "messages": messages, "temperature": EVAL["temperature"]}
        headers = {"Authorization": f"Bearer {secret}"}
        # verifiers keeps the time limits.
        async with (
            aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout()) as session,
            session.post(f"{endpoint.rstrip('/')}/chat/completions", json=body) as response,
        ):
            text = await response.text()
        return vf.ProgramResult(
            exit_code=0 if response.ok else 1, stdout="", stderr="" if response.ok else text
        )


class _LocalAgentConfig(vf.AgentConfig):
    # The default is a sandbox on Prime's hosts, and nothing here needs one.
    runtime: vf.RuntimeConfig = vf.SubprocessConfig()


class ClipEnvConfig(vf.EnvConfig):
    agent: _LocalAgentConfig = _LocalAgentConfig()


class ClipEnv(vf.Env[ClipEnvConfig]):
    async def run(self, task: Any, agents: Any) -> None:
        await agents.agent.run(task)
