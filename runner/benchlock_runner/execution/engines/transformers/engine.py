"""The transformers engine. Each part is loaded on first use, so a fully cached run loads none."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple
from datetime import date
from functools import cache, cached_property, partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from benchlock_frozen.errors import BenchlockError, suggest
from benchlock_frozen.hashing import present
from benchlock_frozen.runs import Provenance
from benchlock_runner.execution.engine import EngineSettings, Finished, ModelInput, Workload
from benchlock_runner.execution.engines.transformers.checkpoint import find_checkpoint
from benchlock_runner.execution.engines.transformers.hardware import choose_device, limits_for
from benchlock_runner.execution.engines.transformers.loading import end_tokens, load_config, load_model, load_tokenizer
from benchlock_runner.execution.engines.transformers.options import DTYPES, Options
from benchlock_runner.execution.engines.transformers.suitability import context_window, tree_obstacle
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tasks import Task
from benchlock_runner.execution.tokens.drafts import Decoder
from benchlock_runner.execution.tokens.encoder import Encoder
from benchlock_runner.execution.tokens.fitting import Fitted, Window, fit
from benchlock_runner.execution.tokens.work import Work

# Raised whenever a change here could alter a response, which retires what journals hold.
REVISION = 1


class TransformersEngine:
    def __init__(self, settings: EngineSettings) -> None:
        try:
            self._version = f"{REVISION}, transformers {version('transformers')}, torch {version('torch')}"
        except PackageNotFoundError as error:
            hint = "install benchlock with its `transformers` extra"
            raise BenchlockError(f"the transformers engine needs {error.name}, which is not installed", hint) from None
        if settings.dtype not in DTYPES:
            raise BenchlockError(f"unknown dtype {settings.dtype!r}", suggest(settings.dtype, DTYPES, "dtypes"))
        self._settings = settings
        self._options = Options.parse(settings.options)
        self._device = choose_device(settings.device)
        self._checkpoint = find_checkpoint(settings.model, self._options.revision, settings.pins)

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        options = self._options
        return present(
            engine="transformers",
            version=self._version,
            model=self._checkpoint.content_hash or [self._checkpoint.name, self._checkpoint.commit],
            device=self._device.partition(":")[0],
            dtype=self._dtype,
            max_length=options.max_length,
            bos=options.bos,
            chat_date=options.chat_date,
            strategy=options.strategy,
        )

    def notes(self) -> Mapping[str, Any]:
        return {"chat_template_hash": self._encoder.chat_template.hash, "added_tokens": self._encoder.added_before}

    def provenance(self, notes: Mapping[str, Any]) -> Provenance:
        return Provenance(
            model=self._settings.model,
            engine="transformers",
            model_commit=self._checkpoint.commit,
            model_hash=self._checkpoint.content_hash,
            engine_version=self._version,
            device=self._device,
            dtype=self._dtype,
            chat_template_hash=notes["chat_template_hash"],
            chat_date=self._options.chat_date,
            added_tokens=notes["added_tokens"],
            options={key: value for key, value in present(**asdict(self._options)).items() if key != "chat_date"},
        )

    def model_input(self, task: Task) -> ModelInput:
        (fitted,) = fit([task], self._encoder, self._window)
        return self._encoder.model_input(fitted.task)

    def workload(self, tasks: Sequence[Task]) -> Workload:
        parts = [astuple(work.workload(obstacle is None)) for obstacle, work in self._plan(tasks).items()]
        return Workload(*map(sum, zip(*parts, strict=True)))

    def execute(self, tasks: Sequence[Task], progress: Progress) -> Iterator[Finished]:
        plan = self._plan(tasks)
        yield from (work.skipped() for work in plan.values())
        if not (plan := {obstacle: work for obstacle, work in plan.items() if work.longest}):
            return
        model = load_model(self._checkpoint, self._config, self._dtype, self._device)
        from benchlock_runner.execution.engines.transformers.backend import run_plan

        options = self._options
        limits = limits_for(self._device, model.get_memory_footprint(), options.batch_tokens, options.batch_rows)
        yield from run_plan(model, plan, Decoder(self._tokenizer, end_tokens(model, self._tokenizer)), limits, progress)

    def _plan(self, tasks: Sequence[Task]) -> dict[str | None, Work]:
        """The work, by the reason that keeps it off the tree. One long prompt does not take the short ones along."""
        obstacle = cache(partial(tree_obstacle, self._config))
        shares: dict[str | None, dict[int, Fitted]] = defaultdict(dict)
        for index, fitted in enumerate(fit(tasks, self._encoder, self._window)):
            is_forced = self._options.strategy == "batches"
            shares["the `strategy` option asks for them" if is_forced else obstacle(fitted.length)][index] = fitted
        return {reason: Work(share) for reason, share in shares.items()}

    @cached_property
    def _dtype(self) -> str:
        """Half precision is slow on most CPUs; elsewhere the checkpoint's own dtype is the default."""
        if self._settings.dtype != "auto":
            return self._settings.dtype
        stored = "float32" if self._device == "cpu" else str(self._config.dtype).removeprefix("torch.")
        return stored if stored in DTYPES else "float32"

    @cached_property
    def _config(self) -> Any:
        return load_config(self._checkpoint)

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self._checkpoint)

    @cached_property
    def _encoder(self) -> Encoder:
        chat_date = date.fromisoformat(self._options.chat_date)
        return Encoder(self._tokenizer, self._config.is_encoder_decoder, self._options.bos, chat_date)

    @cached_property
    def _window(self) -> Window:
        size = self._options.max_length or context_window(self._config, self._tokenizer)
        return Window(size, self._config.is_encoder_decoder)
