"""Real transformers architectures with random weights, small enough to run thousands of times."""

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

VOCABULARY = 330
CHAT_TEMPLATE = (
    "{{ bos_token }}Today is {{ strftime_now('%d %b %Y') }}.\n"
    "{% for message in messages %}<{{ message.role }}>{{ message.content }}\n{% endfor %}<assistant>"
)
# Weights this large make the output depend sharply on every token in view.
_COMMON = {"vocab_size": VOCABULARY, "initializer_range": 0.2, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
_DECODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
}
_LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "short_factor": [1.0] * 4,
    "long_factor": [5.0] * 4,
    "original_max_position_embeddings": 4,
}
_DYNAMIC_ROPE = {"rope_type": "dynamic", "rope_theta": 10000.0, "factor": 2.0}
CONFIGS = {
    "llama": ("llama", _DECODER),
    "gpt2": ("gpt2", {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 128}),
    "qwen2": ("qwen2", _DECODER),
    "qwen3": ("qwen3", _DECODER | {"head_dim": 16}),
    "gpt_neox": ("gpt_neox", _DECODER),
    "phi3": ("phi3", _DECODER),
    "gemma": ("gemma", _DECODER | {"head_dim": 8}),
    "olmo2": ("olmo2", _DECODER),
    "wide_window": ("mistral", _DECODER | {"sliding_window": 100}),
    "sliding_window": ("mistral", _DECODER | {"sliding_window": 3}),
    "alibi": ("bloom", {"hidden_size": 32, "n_layer": 2, "n_head": 4}),
    "falcon_alibi": ("falcon", {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "alibi": True}),
    "softcap": ("gemma2", _DECODER | {"head_dim": 8, "attn_logit_softcapping": 1.0}),
    "longrope": ("phi3", _DECODER | {"rope_parameters": _LONGROPE, "original_max_position_embeddings": 4}),
    "dynamic_rope": ("llama", _DECODER | {"rope_parameters": _DYNAMIC_ROPE, "max_position_embeddings": 12}),
    "recurrent": ("rwkv", {"hidden_size": 32, "num_hidden_layers": 2, "context_length": 128}),
    "t5": ("t5", {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}),
    "encoder": ("bert", _DECODER),
}


def make_tokenizer(template="<s> $A"):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<pad>", "<s>", "</s>", "<think>", "</think>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    text = (
        "the quick brown fox asks a question and gives an answer: yes, no, hello, cats, numbers like twelve or twenty"
    )
    tokenizer.train_from_iterator([text], trainer)
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 1), ("</s>", 2)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", bos_token="<s>", eos_token="</s>", chat_template=CHAT_TEMPLATE
    )


def make_model(name, seed=0):
    kind, keys = CONFIGS[name]
    config = transformers.AutoConfig.for_model(kind, **_COMMON, **keys)
    loader = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    torch.manual_seed(seed)
    model = loader.from_config(config).eval()
    for weights in model.parameters():
        if not weights.any():  # biases, and some of RWKV's matrices, start at zero and would hide a fault
            torch.nn.init.normal_(weights, std=0.2)
    return model


class TinyModels:
    def __init__(self, folder):
        self._folder = folder

    def folder(self, name="llama", seed=0):
        path = self._folder / f"{name}-{seed}"
        if not path.exists():
            make_model(name, seed).save_pretrained(path)
            make_tokenizer().save_pretrained(path)
        return path


@torch.inference_mode()
def plain_logprobs(model, context, following):
    """From one plain forward pass: the distribution before each of `following`, and after the last."""
    context, following = list(map(int, context)), list(map(int, following))
    if model.config.is_encoder_decoder:
        logits = model(torch.tensor([context]), decoder_input_ids=torch.tensor([[0, *following]])).logits[0]
    else:
        logits = model(torch.tensor([context + following]), use_cache=False).logits[0, len(context) - 1 :]
    return logits.log_softmax(-1).numpy()


def plain_likelihood(model, context, target):
    logprobs = plain_logprobs(model, context, target[:-1])
    return float(logprobs[np.arange(len(target)), target].sum()), bool((logprobs.argmax(-1) == target).all())
