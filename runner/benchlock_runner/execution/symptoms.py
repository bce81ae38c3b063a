"""Signs, visible only across a whole run, that its responses are not what the spec asked for."""

from collections.abc import Iterator, Sequence

from benchlock_frozen.responses import Response
from benchlock_runner.execution.adaptation import Adapted
from benchlock_runner.execution.answers import unopened_reasoning


def served_by(responses: Sequence[Response]) -> list[str]:
    return sorted({output.served_by for response in responses for output in response.outputs if output.served_by})


def symptoms(adapted: Sequence[Adapted], responses: Sequence[Response]) -> Iterator[str]:
    if len(models := served_by(responses)) > 1:
        yield f"several models answered: {', '.join(models)}; a new `revision` option starts afresh"
    written = [
        (decoding, response.outputs)
        for entry, response in zip(adapted, responses, strict=True)
        if response.status == "ok" and (decoding := entry.tasks[0].decoding)
    ]
    sampled = [outputs for decoding, outputs in written if decoding.temperature and decoding.samples > 1]
    if len(sampled) > 1 and all(len({output.text for output in outputs}) == 1 for outputs in sampled):
        yield "every item's samples are the same, so the engine or its server may ignore `temperature`"
    served = [output for _, outputs in written for output in outputs if output.served_by]
    if any(unopened_reasoning(output.raw_text or "") for output in served) and (
        bare := sum(output.reasoning_finished is None for output in served)
    ):
        yield (
            f"the server's chat template seems to open reasoning, so {bare:,} replies that never closed it were "
            "scored as answers; add --option opens_reasoning=true"
        )
