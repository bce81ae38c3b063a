"""Whatever the architecture and the batching, the result is that of a plain forward pass."""

import copy
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlock_frozen.instances import Decoding
from benchlock_runner.execution.engines.transformers import widening
from benchlock_runner.execution.engines.transformers.attention import routed_attention
from benchlock_runner.execution.engines.transformers.backend import run_plan
from benchlock_runner.execution.engines.transformers.hardware import Limits
from benchlock_runner.execution.engines.transformers.packed_linear import (
    ARCHITECTURES,
    PackedLinear,
    pack_linear_layers,
)
from benchlock_runner.execution.engines.transformers.suitability import tree_obstacle
from benchlock_runner.execution.engines.transformers.turn_cache import TurnCache
from benchlock_runner.execution.engines.transformers.walker import Walker
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tokens.fitting import Fitted
from benchlock_runner.execution.tokens.jobs import GenerateJob, ScoreJob
from benchlock_runner.execution.tokens.prefix_tree import PrefixTree, even_spans
from benchlock_runner.execution.tokens.work import Work
from support import error_of
from tiny_models import CONFIGS, VOCABULARY, make_model, plain_likelihood, plain_logprobs

ON_TREE = ["llama", "gpt2", "qwen2", "qwen3", "gpt_neox", "phi3", "gemma", "olmo2", "wide_window"]
FALL_BACKS = {
    "sliding_window": "sliding window of 3",
    "alibi": "ALiBi",
    "falcon_alibi": "ALiBi",
    "softcap": "softcap",
    "longrope": "position encoding",
    "recurrent": "attention interface",
    "t5": "encoder-decoder",
}
ROOMY = Limits(chunk_tokens=64, block_tokens=16, rows=8, row_bytes=2**20)
TOKEN_BYTES = 256  # of the tiny Llama's keys and values
# So few distinct tokens that sequences share prefixes, contain each other and repeat.
TOKENS = st.lists(st.integers(5, 7), min_size=1, max_size=9).map(lambda tokens: np.array(tokens, np.int32))
BYTES = st.sampled_from([1, 8000, 2**20])
LIMITS = st.builds(Limits, st.integers(1, 24), st.integers(1, 8), st.integers(1, 5), BYTES, st.integers(0, 3), BYTES)


class TokenDecoder:
    """Writes ids as text. One token in five ends an answer, so rows finish at different times."""

    end_tokens = frozenset(range(0, VOCABULARY, 5))
    hidden = {}  # noqa: RUF012

    def text(self, tokens, raw=False):
        return " ".join(map(str, tokens))


reference_model = cache(make_model)


def run(model, jobs, limits=ROOMY, turns=None):
    model = copy.deepcopy(model)
    work = Work({index: Fitted(None, [job]) for index, job in enumerate(jobs)})
    progress = Progress(lambda progress: None, lambda text: None)
    plan = {tree_obstacle(model.config, work.longest): work}
    finished = run_plan(model, plan, TokenDecoder(), limits, progress, turns or TurnCache(0))
    outputs = sorted((entry for batch in finished for entry in batch), key=lambda entry: entry[0])
    assert [index for index, _ in outputs] == list(range(len(jobs)))
    assert progress.tokens == progress.expected_tokens
    return [output for _, output in outputs], progress


def long_job():
    return ScoreJob(np.arange(10, 30, dtype=np.int32), np.array([7, 8], np.int32))


def test_every_architecture_whose_layers_are_repacked_is_tested():
    assert set(ARCHITECTURES) <= {CONFIGS[name][0] for name in ON_TREE}


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
def test_layers_are_repacked_where_torch_has_the_kernels():
    pack_linear_layers(model := make_model("llama"))
    assert isinstance(model.model.layers[0].mlp.up_proj, PackedLinear)


@pytest.mark.parametrize(
    "make", [lambda tokens: ScoreJob(tokens, tokens[:2]), lambda tokens: GenerateJob(tokens, Decoding(3), 0)]
)
def test_a_longer_prompt_does_not_stretch_dynamic_rope_for_the_next(make):
    model = reference_model("dynamic_rope")
    short, long = (make(np.arange(11, 11 + length, dtype=np.int32)) for length in (20, 90))
    assert run(model, [short, long])[0][0] == run(model, [short])[0][0]


@pytest.mark.parametrize("name", [*ON_TREE, *FALL_BACKS])
def test_the_tree_is_used_where_it_is_exact_and_a_fall_back_says_why(name):
    _, progress = run(reference_model(name), [long_job(), long_job()])
    if name in ON_TREE:
        assert (progress.notes, progress.tokens) == ([], 21)
    else:
        assert FALL_BACKS[name] in progress.notes[0]


@pytest.mark.parametrize("name", [*ON_TREE, *FALL_BACKS])
@settings(max_examples=12)
@given(jobs=st.lists(st.builds(ScoreJob, TOKENS, TOKENS), min_size=1, max_size=8), limits=LIMITS)
def test_log_likelihoods(name, jobs, limits):
    model = reference_model(name)
    for job, output in zip(jobs, run(model, jobs, limits)[0], strict=True):
        logprob, greedy = plain_likelihood(model, job.context, job.target)
        assert (output.logprobs, output.greedy) == ([pytest.approx(logprob, abs=1e-3)], [greedy])


@pytest.mark.parametrize("name", [*ON_TREE, *FALL_BACKS])
@settings(max_examples=15)
@given(prompts=st.lists(st.tuples(TOKENS, st.integers(1, 9)), min_size=1, max_size=8), limits=LIMITS)
def test_greedy_generation(name, prompts, limits):
    model = reference_model(name)
    jobs = [GenerateJob(tokens, Decoding(limit), seed=0) for tokens, limit in prompts]
    for job, output in zip(jobs, run(model, jobs, limits)[0], strict=True):
        tokens, reason = [], "length"
        while len(tokens) < job.decoding.max_tokens and reason == "length":
            token = int(plain_logprobs(model, job.context, tokens)[-1].argmax())
            tokens, reason = (tokens, "end") if token in TokenDecoder.end_tokens else ([*tokens, token], reason)
        assert (output.text, output.finish_reason) == (TokenDecoder().text(tokens), reason)


@settings(max_examples=8)
@given(
    talks=st.lists(st.tuples(TOKENS, TOKENS, st.integers(0, 9)), min_size=1, max_size=6),
    limits=LIMITS,
    room=st.sampled_from([8 * TOKEN_BYTES, 2**20]),
)
def test_later_turns_that_reuse_keys_and_values_are_exact(talks, limits, room):
    model, turns = reference_model("llama"), TurnCache(room)
    prompts = [first for first, _, _ in talks]
    for _ in range(3):
        jobs = [GenerateJob(prompt, Decoding(4), 0, is_continued=True) for prompt in prompts]
        outputs, _ = run(model, jobs, limits, turns)
        held = {stretch for _, stretches in turns._turns for stretch in stretches}
        assert sum(tensor.nbytes for stretch in held for tensor in stretch.tensors) <= room
        assert sum(stretch.length for stretch in held) == turns._held_tokens
        replies = [np.array(output.text.split(), np.int32) for output in outputs]
        for prompt, reply, output in zip(prompts, replies, outputs, strict=True):
            expected = plain_logprobs(model, prompt, reply[:-1]).max(-1).sum()
            assert output.text_logprob == pytest.approx(expected, abs=1e-3)
        # A reply may come back cut short, as at a stop string.
        following = zip(prompts, replies, talks, strict=True)
        prompts = [np.concatenate([prompt, reply[:kept], said]) for prompt, reply, (_, said, kept) in following]


def test_a_later_turn_feeds_its_own_tokens_alone(monkeypatch):
    monkeypatch.setattr(TokenDecoder, "end_tokens", frozenset())
    model, turns = reference_model("llama"), TurnCache(2**20)
    prompts = [np.array([9, 9, 9, own, 8], np.int32) for own in (5, 6)]
    outputs, _ = run(model, [GenerateJob(prompt, Decoding(6), 0, is_continued=True) for prompt in prompts], turns=turns)
    later = [
        np.array([*prompt, *output.text.split(), 7, 7], np.int32)
        for prompt, output in zip(prompts, outputs, strict=True)
    ]
    _, progress = run(model, [GenerateJob(prompt, Decoding(1), 0) for prompt in later], turns=turns)
    assert progress.tokens == 2 * (1 + 2 + 1)  # the reply's last token, the new message, and the new reply


def test_long_answers_outgrow_their_first_buffers(monkeypatch):
    monkeypatch.setattr(TokenDecoder, "end_tokens", frozenset())
    model = reference_model("llama")
    jobs = [GenerateJob(np.array([9, 9, last], np.int32), Decoding(20 * last), seed=0) for last in (3, 5, 1, 4)]
    for job, output in zip(jobs, run(model, jobs, Limits(8, 4, 2, 2**20))[0], strict=True):
        tokens = list(map(int, output.text.split()))
        assert plain_logprobs(model, job.context, tokens[:-1]).argmax(-1).tolist() == tokens


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_on_the_tree_and_near_float32(dtype):
    model = make_model("qwen2")
    jobs = [long_job(), GenerateJob(long_job().context, Decoding(6), seed=0)]
    (scored, generated), progress = run(copy.deepcopy(model).to(dtype), jobs)
    assert progress.notes == []
    assert scored.logprobs[0] == pytest.approx(plain_likelihood(model, jobs[0].context, jobs[0].target)[0], abs=0.2)
    tokens = list(map(int, generated.text.split()))
    logprobs = plain_logprobs(model, jobs[1].context, tokens)
    assert all(row[token] > row.max() - 0.2 for row, token in zip(logprobs, tokens, strict=False))


@pytest.mark.parametrize("rows", [0, 1, 9])
def test_a_widened_layer_rounds_the_exact_product_once(rows, monkeypatch):
    monkeypatch.setattr(widening, "OUTPUTS_AT_ONCE", 7)
    layer, inputs = widening.WidenedLinear(16, 20).bfloat16(), torch.randn(1, rows, 16).bfloat16()
    exact = torch.nn.functional.linear(inputs.double(), layer.weight.double(), layer.bias.double())
    torch.testing.assert_close(layer(inputs), exact.bfloat16(), rtol=2**-7, atol=2**-8)


def test_running_out_of_memory_at_any_batch_size_names_a_way_out():
    model = make_model("llama")
    model.lm_head.register_forward_hook(lambda *arguments: torch.empty(2**60, dtype=torch.uint8))
    assert "device_map=auto" in error_of(run, model, [long_job()])


def test_the_probe_catches_what_the_config_does_not_say():
    def mix_neighbours(module, arguments, output):
        return output + torch.nn.functional.pad(output, (0, 0, 1, 0))[:, :-1]

    model = make_model("llama")
    model.model.layers[0].mlp.register_forward_hook(mix_neighbours)
    jobs = [long_job(), ScoreJob(np.array([10, 11, 5], np.int32), np.array([6], np.int32))]
    outputs, progress = run(model, jobs)
    assert "a tree mask changes the model's output" in progress.notes[0]
    assert outputs[1].logprobs == [pytest.approx(plain_likelihood(model, jobs[1].context, jobs[1].target)[0], abs=1e-3)]


def test_a_model_that_sees_ahead_is_refused():
    assert "not causal" in error_of(run, make_model("encoder"), [long_job()])


@torch.inference_mode()
def test_the_maskless_path_for_gpus_gives_the_same_logits():
    model = make_model("llama")
    tokens = np.arange(10, 50, dtype=np.int32)
    expected = model(torch.tensor(tokens[None])).logits[0]
    walker = Walker(model, PrefixTree.of([tokens]), Limits(16, 4, 1, 1), flash=True)
    with routed_attention(model):
        found = [walker.feed(start, stop, np.arange(stop - start)) for start, stop in even_spans(0, 40, 16)]
    assert torch.allclose(torch.cat(found), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["llama", "alibi"])
def test_logits_are_computed_only_where_they_are_scored(name):
    model, rows = make_model(name), []
    model.get_output_embeddings().register_forward_hook(lambda module, inputs, output: rows.append(output.shape[1]))
    run(model, [ScoreJob(np.full(120, 9, np.int32), np.array([7], np.int32))], Limits(512, 16, 8, 2**20))
    assert rows[-1] == 1
    assert max(rows) < 10  # the probes


@pytest.mark.parametrize("name", ["llama", "alibi"])
def test_logits_that_are_not_finite_fail_the_request(name):
    model = make_model(name)
    model.get_output_embeddings().register_forward_hook(lambda module, inputs, output: output * torch.nan)
    work = Work({0: Fitted(None, [long_job()]), 1: Fitted(None, [GenerateJob(long_job().context, Decoding(3), 0)])})
    progress = Progress(lambda progress: None, lambda text: None)
    finished = run_plan(model, {None: work}, TokenDecoder(), ROOMY, progress, TurnCache(0))
    assert [output.status for batch in finished for _, output in batch] == ["failed", "failed"]


class TestSampling:
    CONTEXT = np.array([5, 6, 7], np.int32)

    def texts(self, decoding, seeds, limits=ROOMY, name="llama"):
        jobs = [GenerateJob(self.CONTEXT, decoding, seed) for seed in seeds]
        return [output.text for output in run(reference_model(name), jobs, limits)[0]]

    @pytest.fixture(autouse=True)
    def endless(self, monkeypatch):
        monkeypatch.setattr(TokenDecoder, "end_tokens", frozenset())

    @pytest.mark.parametrize("name", ["llama", "alibi"])
    def test_a_sample_depends_on_its_seed_and_not_on_its_batch(self, name):
        decoding = Decoding(6, temperature=1.0)
        together = self.texts(decoding, range(6), name=name)
        assert len(set(together)) == 6
        assert self.texts(decoding, [4, 2], Limits(2, 1, 1, 1), name) == [together[4], together[2]]

    @pytest.mark.parametrize("cut", [{}, {"top_k": 3}, {"top_p": 0.5}])
    def test_samples_follow_the_distribution(self, cut):
        chances = np.exp(plain_logprobs(reference_model("llama"), self.CONTEXT, [])[0] / 0.3)
        order = np.argsort(-chances)
        kept = cut.get("top_k") or np.searchsorted(chances[order].cumsum(), cut.get("top_p", 1) * chances.sum()) + 1
        chances[order[kept:]] = 0
        drawn = np.array(list(map(int, self.texts(Decoding(1, temperature=0.3, **cut), range(3000)))))
        assert chances[drawn].all()
        assert np.bincount(drawn, minlength=VOCABULARY) / 3000 == pytest.approx(chances / chances.sum(), abs=0.03)
