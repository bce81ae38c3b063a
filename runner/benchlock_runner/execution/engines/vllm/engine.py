"""The vLLM engine: our tokens and our stops, on its scheduler and prefix cache."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

from packaging.version import Version

from benchlock_frozen.errors import BenchlockError, first_line
from benchlock_runner.execution.engine import EngineSettings, Finished, Workload
from benchlock_runner.execution.engines.checkpoints.engine import CheckpointEngine, versions
from benchlock_runner.execution.engines.checkpoints.memory import is_out_of_memory
from benchlock_runner.execution.engines.checkpoints.options import CheckpointOptions
from benchlock_runner.execution.engines.vllm import launch
from benchlock_runner.execution.options import parse_options, passed_on
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tasks import Task
from benchlock_runner.execution.tokens.fitting import Window, fit
from benchlock_runner.execution.tokens.windows import SCORING_MARGIN
from benchlock_runner.execution.tokens.work import Work

# Raised whenever a change here could alter a response, which retires what journals hold.
REVISION = 2
READS_PART_WAY = Version("0.35")  # from here on, `prompt_logprobs` can use the prefix cache
SMALLEST_BATCH = 64
_DEFAULTS = {
    "enable_prefix_caching": True,
    # A prompt's log-probabilities take memory that vLLM does not budget for, in proportion to the chunk.
    "max_num_batched_tokens": 2048,
    "gpu_memory_utilization": 0.85,
    "max_model_len": -1,  # the model's window, or as much of it as memory holds
    "use_tqdm_on_load": False,
}
_FIXED = {"generation_config": "vllm", "logprobs_mode": "raw_logprobs"}
_OURS = {*_FIXED, "model", "dtype", "tokenizer", "tokenizer_revision", "chat_template", "override_generation_config"}
# These change speed and memory alone, so a run can resume with other values.
_TUNING = {*_DEFAULTS, "max_num_seqs", "kv_cache_memory_bytes", "enforce_eager", "cpu_offload_gb", "download_dir"}
_PARALLEL = ("tensor_parallel_size", "pipeline_parallel_size")


@dataclass(frozen=True)
class Options(CheckpointOptions):
    vllm: Mapping[str, Any] = passed_on("")


class VllmEngine(CheckpointEngine):
    def __init__(self, settings: EngineSettings) -> None:
        found = f"{REVISION}, {versions('vllm', 'vllm', 'transformers', 'torch')}"
        options = parse_options(Options, settings.options)
        self._passed = dict(options.vllm)
        for key in _OURS & self._passed.keys():
            raise BenchlockError(f"{key} cannot be passed on to vLLM", "the flags, the model and the spec decide it")
        if not all(type(self._passed.get(key, 1)) is int for key in (*_PARALLEL, "max_model_len")):
            raise BenchlockError(f"{', '.join(_PARALLEL)} and max_model_len must be whole numbers")
        if (length := self._passed.get("max_model_len", -1)) > 0:
            options = replace(options, max_length=min(length, options.max_length or length))
        launch.prepare_environment(self._passed)
        super().__init__(settings, options, found)
        if self.adapter:
            raise BenchlockError("the vllm engine loads no adapters", "merge it, or use --engine transformers")
        if ":" in settings.device:
            raise BenchlockError("vLLM chooses its own devices", "narrow them with CUDA_VISIBLE_DEVICES")
        self._core: Any = None

    @cached_property
    def device(self) -> str:
        if self.settings.device != "auto":
            return self.settings.device
        return "cpu" if version("vllm").endswith("+cpu") else _platform()

    @property
    def gpus(self) -> int:
        return super().gpus * math.prod(int(self._passed.get(key, 1)) for key in _PARALLEL)

    @property
    def _deciding(self) -> Mapping[str, Any]:
        return {"passed": {key: value for key, value in self._passed.items() if key not in _TUNING} or None}

    @property
    def _config_overrides(self) -> Mapping[str, Any]:
        return self._passed.get("hf_overrides") or {}

    @property
    def _window(self) -> Window:
        return replace(super()._window, scoring_margin=SCORING_MARGIN)

    def workload(self, tasks: Sequence[Task]) -> Workload:
        return self._work(tasks).workload(shares_prefixes=True)

    def execute(self, tasks: Sequence[Task], progress: Progress) -> Iterator[Finished]:
        work = self._work(tasks)
        yield work.skipped()
        from vllm.exceptions import VLLMError

        while rest := work.remaining():
            work = rest
            try:
                yield from self._run(work, self._arguments, progress)
            except (RuntimeError, MemoryError, VLLMError) as error:
                self._arguments = self._shrunk(self._arguments, error, progress)
                self.close()

    def close(self) -> None:
        if self._core:
            core, self._core = self._core, None
            launch.stop(core)

    def _work(self, tasks: Sequence[Task]) -> Work:
        if self._config.is_encoder_decoder:
            raise BenchlockError("the vllm engine runs no encoder-decoders", "use --engine transformers")
        return Work(dict(enumerate(fit(tasks, self._encoder, self._window))))

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        own = {
            "model": self.checkpoint.name,
            "revision": self.checkpoint.commit,
            "dtype": self._dtype,
            "trust_remote_code": bool(self._common.trust_remote_code),
            "max_model_len": self._common.max_length or -1,
        }
        return _DEFAULTS | own | self._passed | _FIXED

    def _run(self, work: Work, arguments: Mapping[str, Any], progress: Progress) -> Iterator[Finished]:
        from benchlock_runner.execution.engines.vllm.backend import Backend

        if self._core is None:
            launch.check_arguments(arguments, list(CheckpointOptions.__match_args__))
            if self.device != _platform():
                raise BenchlockError(f"this vLLM runs on {_platform()}, not on {self.device}", "leave out --device")
            self._core = launch.start(arguments)
        config = self._core.model_config
        work.check_vocabulary(config.get_vocab_size())
        if (needed := work.needed(self._window)) > config.max_model_len:
            cause = f"vLLM has room for {config.max_model_len:,} tokens, and a request needs {needed:,}"
            raise BenchlockError(cause, "raise gpu_memory_utilization or tensor_parallel_size, or set max_length")
        reads_part_way = Version(version("vllm")) >= READS_PART_WAY
        yield from Backend(self._core, self._decoder, reads_part_way, progress).run(work)

    def _shrunk(self, arguments: dict[str, Any], error: Exception, progress: Progress) -> dict[str, Any]:
        tokens = arguments["max_num_batched_tokens"] // 2
        if not (self._core and is_out_of_memory(error) and tokens >= SMALLEST_BATCH):
            raise BenchlockError(f"vLLM failed: {first_line(error)}") from error
        rows = max(1, min(tokens, self._core.vllm_config.scheduler_config.max_num_seqs // 2))
        progress.note(f"out of memory; starting vLLM again with max_num_batched_tokens={tokens},max_num_seqs={rows}")
        return arguments | {"max_num_batched_tokens": tokens, "max_num_seqs": rows}


def _platform() -> str:
    from vllm.platforms import current_platform

    return str(current_platform.device_type)
