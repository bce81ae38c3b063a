"""Peak memory of a whole run as one prompt grows to 32K, on a small Llama with random weights and a long window.

Run it with `make benchmark`. It exits 1 if memory grows faster than the prompt.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import measure, sample_folder

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTHS = (2048, 16384, 32768)
# From 2K on, the second half of the way may cost this much more a token than the first. A square would cost 2.7.
MOST_STEEPENING = 1.3
# In a process of its own, since a child's peak starts at its parent's size.
MAKE_MODEL = f"""
import transformers
config = transformers.LlamaConfig(
    vocab_size=49152, hidden_size=256, intermediate_size=512, num_hidden_layers=4, num_attention_heads=4,
    max_position_embeddings={LENGTHS[-1]},
)
transformers.set_seed(0)
transformers.LlamaForCausalLM(config).save_pretrained("model")
transformers.AutoTokenizer.from_pretrained("{TOKENIZER}").save_pretrained("model")
"""
FORMS = {
    "generate": {"generate": {"max_tokens": 8}, "metrics": ["exact_match"]},
    "choices": {"choices": ["the sea", "a ship"], "metrics": ["accuracy"]},
}


def peak(form: str, tokens: int, folder: Path) -> int:
    scenario = {
        "source": {"file": str(sample_folder() / "gutenberg-books/1074-0.txt"), "rows": "file"},
        "prompt": "{{ text }}\n\nThis story is about",
        "answer": "the sea",
        "length": {"tokens": tokens, "tokenizer": "model", "fill": "text", "reserve": 8},
    }
    (folder / "spec.yaml").write_text(json.dumps({"scenarios": {"long": scenario | FORMS[form]}}))
    command = ["run", "spec.yaml", "--model", "model", "--device", "cpu", "--dtype", "float32", "--out", "run"]
    found = measure([sys.executable, "-m", "benchlock", *command], folder, BENCHLOCK_CACHE=str(folder / "cache"))
    print(f"{form} at {tokens:,} tokens: {found}", flush=True)
    return found.peak_bytes


def is_linear(form: str, folder: Path) -> bool:
    peaks = {tokens: peak(form, tokens, folder) for tokens in LENGTHS}
    first, middle, last = LENGTHS
    early, late = ((peaks[b] - peaks[a]) / (b - a) for a, b in ((first, middle), (middle, last)))
    slopes = f"{early / 1024:.1f} KiB a token up to {middle:,}, then {late / 1024:.1f}"
    print(f"{form}: {slopes}: {late / early:.2f}x (target at most {MOST_STEEPENING}x)\n", flush=True)
    return late <= MOST_STEEPENING * early


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-c", MAKE_MODEL], cwd=scratch, check=True, capture_output=True)
        results = [is_linear(form, Path(scratch)) for form in FORMS]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
