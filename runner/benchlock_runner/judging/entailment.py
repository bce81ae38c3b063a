"""An NLI model as an engine: a request's two parts are a premise and a claim, and its answer is a JSON verdict."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from benchlock_frozen.errors import BenchlockError, first_line, suggest
from benchlock_frozen.responses import Output
from benchlock_frozen.runs import Provenance
from benchlock_runner.execution.engine import Engine, EngineSettings, Finished
from benchlock_runner.execution.engines.checkpoints.checkpoint import find_checkpoint
from benchlock_runner.execution.engines.checkpoints.parts import (
    context_window,
    load_config,
    load_tokenizer,
    loading,
    source,
)
from benchlock_runner.execution.engines.transformers.hardware import choose_device
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tasks import Task
from benchlock_runner.scoring.fencing import disarmed

# Raised whenever a change here could alter a verdict, which retires what journals hold.
REVISION = 1
DTYPES = ("auto", "float32", "bfloat16", "float16")
CLAIM_SHARE = 0.75  # of the window, at most
_ENTAILMENT_LABELS = ("entailment", "entailed")


class EntailmentEngine(Engine):
    def __init__(self, settings: EngineSettings) -> None:
        super().__init__(settings)
        try:
            self._version = f"{REVISION}, transformers {version('transformers')}, torch {version('torch')}"
        except PackageNotFoundError as error:
            hint = "install benchlock with its `transformers` extra"
            raise BenchlockError(f"an NLI model needs {error.name}, which is not installed", hint) from None
        if settings.dtype not in DTYPES:
            raise BenchlockError(f"unknown dtype {settings.dtype!r}", suggest(settings.dtype, DTYPES, "dtypes"))
        revision = settings.options.get("revision")
        self._checkpoint = find_checkpoint(settings.model, str(revision) if revision else None, settings.pins)
        self._device = choose_device(settings.device)

    @property
    def identity(self) -> Mapping[str, Any]:
        device = self._device.partition(":")[0]
        return {"version": self._version, "model": self._checkpoint.identity, "device": device, "dtype": self._dtype}

    def provenance(self, notes: Mapping[str, Any]) -> Provenance:
        commit, content_hash = self._checkpoint.commit, self._checkpoint.content_hash
        return Provenance(self.settings.model, self.settings.engine, commit, content_hash, dtype=self._dtype)

    def execute(self, tasks: Sequence[Task], progress: Progress) -> Iterator[Finished]:
        """One pair at a time, so that no verdict depends on its neighbours' padding."""
        model = self._load()
        pairs = [[part.text for part in task.request.parts] for task in tasks]
        sizes = [len(self._tokenizer(*pair, verbose=False)["input_ids"]) for pair in pairs]
        progress.start(sum(sizes))
        import torch

        for index, (premise, claim) in enumerate(pairs):
            decide = self._write if self._label is None else self._classify
            with torch.inference_mode():
                output = decide(model, premise, disarmed(claim, self._tokenizer.all_special_tokens))
            progress.advance(sizes[index])
            yield [(index, output)]

    def _classify(self, model: Any, premise: str, claim: str) -> Output:
        window = context_window(self._config, self._tokenizer) or self._tokenizer.model_max_length
        window = min(window, self._tokenizer.model_max_length)  # RoBERTa's config counts two reserved positions
        taken = len(self._tokenizer("", claim, verbose=False)["input_ids"])
        if taken > window * CLAIM_SHARE:
            return Output(status="refused", error=f"a statement takes {taken} of the NLI model's {window} tokens")
        parts = self._windows(premise, window - taken)
        for part in parts:
            # Tokens can merge otherwise at a cut, and the next window holds whatever this one then loses.
            inputs = self._tokenizer(part, claim, truncation="only_first", max_length=window, return_tensors="pt")
            logits = model(**inputs.to(self._device)).logits[0]
            if not logits.isfinite().all():
                return Output(status="failed", error=f"the NLI model overflowed in {self._dtype}")
            if int(logits.argmax()) == self._label:
                return _verdict(True, len(parts))
        return _verdict(False, len(parts))

    def _windows(self, premise: str, room: int) -> list[str]:
        encoded = self._tokenizer(premise, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        spans = encoded["offset_mapping"]
        if len(spans) <= room:
            return [premise]
        step = max(room // 2, 1)
        starts = [*range(0, len(spans) - room, step), len(spans) - room]
        return [premise[spans[start][0] : spans[start + room - 1][1]] for start in starts]

    def _write(self, model: Any, premise: str, claim: str) -> Output:
        """T5's positions are relative, so it reads any premise whole."""
        inputs = self._tokenizer(f"premise: {premise} hypothesis: {claim}", return_tensors="pt", verbose=False)
        tokens = model.generate(**inputs.to(self._device), max_new_tokens=4, do_sample=False, num_beams=1)
        written = self._tokenizer.decode(tokens[0], skip_special_tokens=True).strip()
        if written not in ("0", "1"):
            return Output(status="refused", error=f"the NLI model wrote {written!r}, not 0 or 1")
        return _verdict(written == "1", 1)

    def _load(self) -> Any:
        with loading("weights", self._checkpoint) as transformers:
            kind = "Seq2SeqLM" if self._label is None else "SequenceClassification"
            model, report = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
                **source(self._checkpoint, False), dtype=self._dtype, output_loading_info=True
            )
        if missing := sorted(report["missing_keys"]):  # transformers fills them with random numbers
            raise BenchlockError(f"it lacks {len(missing)} weights of an NLI model, such as {missing[0]}")
        try:
            return model.to(self._device).eval()
        except (RuntimeError, AssertionError) as error:
            cause = f"the device {self._device} cannot take it: {first_line(error)}"
            raise BenchlockError(cause, "use --judge-option device=cpu") from None

    @cached_property
    def _dtype(self) -> str:
        """The usual T5 has 11 billion weights, and is run in bfloat16."""
        if self.settings.dtype != "auto":
            return self.settings.dtype
        return "bfloat16" if self._device.startswith("cuda") and self._label is None else "float32"

    @cached_property
    def _label(self) -> int | None:
        """The class that means entailment. None for a T5 that writes its verdict."""
        labels = {str(name).lower(): int(index) for index, name in self._config.id2label.items()}
        found = next((labels[name] for name in _ENTAILMENT_LABELS if name in labels), None)
        if found is None and self._config.model_type != "t5":
            raise BenchlockError(f"it is no NLI model: its labels are {', '.join(labels)}, and none is `entailment`")
        return found

    @cached_property
    def _config(self) -> Any:
        return load_config(self._checkpoint, False, {})

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self._checkpoint, False)


def _verdict(supported: bool, windows: int) -> Output:
    return Output(text=json.dumps({"supported": supported, "windows": windows}), finish_reason="end")
