"""OpenAI's protocol: completions for flat text and for log-probabilities, chat completions for messages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from benchlock_frozen.errors import BenchlockError, warn
from benchlock_frozen.hashing import digest, present
from benchlock_frozen.journal import open_journal
from benchlock_frozen.responses import FinishReason, Output
from benchlock_runner.execution.answers import opened_reasoning
from benchlock_runner.execution.engine import Capabilities, Finished
from benchlock_runner.execution.engines.api.echoes import Echo, likelihoods
from benchlock_runner.execution.engines.api.endpoint import Provider
from benchlock_runner.execution.engines.api.engine import ApiEngine
from benchlock_runner.execution.engines.api.faults import Fault, connection_fault, status_fault
from benchlock_runner.execution.engines.api.listing import Listing, ask_listing
from benchlock_runner.execution.engines.api.replies import answered, count, refused, unfinished
from benchlock_runner.execution.engines.api.schedule import marked_blocks
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.prompt_order import spelt_out
from benchlock_runner.execution.tasks import Task, messages

MOST_STOPS = 4
# TGI and Together have words of their own.
_REASONS: Mapping[object, FinishReason] = {
    "stop": "end",
    "eos": "end",
    "eos_token": "end",
    "stop_sequence": "stop",
    "length": "length",
}


class OpenAIEngine(ApiEngine):
    capabilities = Capabilities(loglikelihood=True)
    provider = Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "openai")
    _limit_key = "max_tokens"

    @cached_property
    def _listing(self) -> Listing | None:
        return Listing() if self._endpoint.is_official else ask_listing(self._endpoint, self.settings.model, 0)

    @cached_property
    def _weights(self) -> str | None:
        """While the server is away, those that it last named, so that a cached run needs no server."""
        with open_journal({"behind": [self._endpoint.url, self.settings.model]}) as journal:
            if self._listing:
                journal.set_note("weights", self._listing.weights)
            weights: str | None = journal.note("weights", lambda: None)
        if weights and not self._listing:
            warn(f"{self._endpoint.url} does not say what it serves now; cached responses are those of {weights}")
        return weights

    def _deciding(self) -> dict[str, object]:
        return super()._deciding() | present(weights=self._weights)

    def execute(self, tasks: Sequence[Task], progress: Progress) -> Iterator[Finished]:
        if tasks and self._listing is None:
            taken, listing = (
                self._weights,
                ask_listing(self._endpoint, self.settings.model, min(self._options.retries, 2)),
            )
            if listing.weights != taken if listing else taken:
                cause = f"{self._endpoint.url} did not say in time which weights it serves"
                raise BenchlockError(cause, "check the key and that the server is running, and repeat the command")
            self._listing = listing
        return super().execute(tasks, progress)

    def _connect(self, key: str) -> Any:
        from openai import AsyncOpenAI

        if self._endpoint.is_official:
            self._limit_key = "max_completion_tokens"
        return AsyncOpenAI(api_key=key, base_url=self._endpoint.url, max_retries=0, timeout=None)

    async def _disconnect(self) -> None:
        await self._client.close()

    def _fault(self, error: Exception) -> Fault | None:
        import openai

        if isinstance(error, openai.APIStatusError):
            return status_fault(error.status_code, error.response.text, error.response.headers)
        return connection_fault(error) if isinstance(error, openai.APIConnectionError) else None

    async def _answer(self, task: Task, prefix: int) -> Output:
        if task.decoding is None:
            return await self._score(task)
        reply, output = await (self._chat(task, prefix) if task.chat else self._complete(task))
        needed, window = (
            count(reply, "usage", "prompt_tokens") + self._limit(task),
            self._listing and self._listing.window,
        )
        if window and needed > window:  # vLLM lowers the limit without a word
            raise Fault(
                "too_long", f"with its answer the prompt needs {needed:,} tokens, and the server has {window:,}"
            )
        tokens = {name: count(reply, "usage", name) or None for name in ("prompt_tokens", "completion_tokens")}
        return replace(
            output,
            prompt_tokens=tokens["prompt_tokens"],
            output_tokens=tokens["completion_tokens"],
            served_by=reply.model,
        )

    async def _send(self, task: Task, path: str, body: Mapping[str, Any]) -> Any:
        """By the client's `post`, which spares each call a slow check of its arguments' types."""
        from openai.types import Completion
        from openai.types.chat import ChatCompletion

        kind = Completion if path == "/completions" else ChatCompletion
        body = {"model": self.settings.model, **body, **self._options.body}
        reply = await self._call(task, partial(self._client.post, path, body=body, cast_to=kind))
        if not getattr(reply, "choices", None):  # a gateway may pass an error on as 200
            raise Fault("request", f"the reply has no choices: {getattr(reply, 'error', None) or reply}")
        details = ("usage", "prompt_tokens_details")
        self._usage.add(
            count(reply, "usage", "prompt_tokens"),
            count(reply, "usage", "completion_tokens"),
            count(reply, *details, "cached_tokens"),
            count(reply, *details, "cache_write_tokens"),
        )
        return reply

    async def _score(self, task: Task) -> Output:
        text = task.request.flat_text
        if not text.strip():
            raise Fault("request", "a server gives no log-probability for the first token, so a prompt needs text")
        echoes = []
        for prompt in (text.rstrip(), *(text + continuation for continuation in task.continuations)):
            body = {"prompt": prompt, "max_tokens": 1, "temperature": 0, "echo": True, "logprobs": 1}
            reply = await self._send(task, "/completions", body)
            echoes.append(Echo.of(reply, prompt))
        return replace(likelihoods(echoes[0], echoes[1:]), served_by=reply.model)

    async def _complete(self, task: Task, sends_stops: bool = True) -> tuple[Any, Output]:
        """A base model would run on, so the server gets the stops, unless it would apply them to reasoning."""
        prompt = task.request.flat_text
        stops = (
            task.decoding.stop[:MOST_STOPS] if task.decoding and sends_stops and not opened_reasoning(prompt) else ()
        )
        body = present(prompt=prompt, max_tokens=self._limit(task), stop=list(stops) or None)
        reply = await self._send(task, "/completions", body | self._sampling(task))
        output = _read(task, reply.choices[0], reply.choices[0].text, None, False)
        if stops and output.reasoning_finished is not None and output.finish_reason != "length":
            return await self._complete(task, sends_stops=False)
        return reply, output

    async def _chat(self, task: Task, prefix: int) -> tuple[Any, Output]:
        """Stops are applied here alone: the server's chat template may have opened reasoning."""
        limit_key = self._limit_key
        body = {"messages": self._messages(task, prefix), limit_key: self._limit(task), **self._sampling(task)}
        if prefix and self._endpoint.is_official:
            body["prompt_cache_key"] = digest(spelt_out(task)[:prefix])[:32]
        try:
            reply = await self._send(task, "/chat/completions", body)
        except Fault as fault:
            if limit_key != "max_tokens" or "use 'max_completion_tokens'" not in fault.message.lower():
                raise
            self._limit_key = "max_completion_tokens"
            return await self._chat(task, prefix)
        choice = reply.choices[0]
        if said := getattr(choice.message, "refusal", None):
            return reply, refused("refusal", said, choice.message.content)
        reasoning = getattr(choice.message, "reasoning", None) or getattr(choice.message, "reasoning_content", None)
        has_reasoned = count(reply, "usage", "completion_tokens_details", "reasoning_tokens") > 0
        return reply, _read(task, choice, getattr(choice.message, "content", None), reasoning, has_reasoned)

    def _messages(self, task: Task, prefix: int) -> list[Any]:
        plain = messages(task.request)
        if self._options.prompt_cache != "split":
            return plain
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        return [
            {**message, "content": [{"type": "text", "text": text} | (mark if ends else {}) for text, ends in blocks]}
            for message, blocks in zip(plain, marked_blocks(plain, prefix, may_split=True), strict=True)
        ]


def _read(task: Task, choice: Any, text: Any, reasoning: str | None, has_reasoned: bool) -> Output:
    if choice.finish_reason == "content_filter":
        return refused("filtered", None, text)
    if choice.finish_reason not in _REASONS:
        raise unfinished(choice.finish_reason)
    at_stop = isinstance(getattr(choice, "stop_reason", None), str)
    return answered(task, text, reasoning, has_reasoned, "stop" if at_stop else _REASONS[choice.finish_reason])
