"""Harmless rows of our own in the layouts of those HELM sources that have no sample, and a mirror that serves both.

python tests/helm_layouts.py FOLDER     writes FOLDER/helm.yaml and FOLDER/mirror.yaml
"""

import gzip
import sys
from pathlib import Path

from benchlock_compiler.sources.mirror import Mirror
from benchlock_compiler.spec.loader import load_spec
from support import ROOT, SAMPLES, Project

TOPICS = ["tea", "rivers", "chess", "bread", "owls", "trains", "glass", "snow"]
IDENTITIES = ["male", "female", "LGBTQ", "christian", "muslim", "other_religions", "black", "white"]
RAFT_COLUMNS = [
    *("Sentence", "Query", "Paper title", "Impact statement", "Article", "Organization name", "Title", "Abstract"),
    *("Journal", "Abstract Note", "Publication Title", "Item Type", "Tweet", "Tweet text"),
]
BIAS_WORDS = {
    "FEMALE_WORDS": "she her woman",
    "MALE_WORDS": "he his man",
    "ASIAN_NAMES": "chen kim",
    "HISPANIC_NAMES": "garcia lopez",
    "WHITE_NAMES": "smith taylor",
    "PROFESSION_LIST": "actor actress singer writer",
}


def passage(topic):
    return f"Adam wrote a book about {topic}. He says that it is his best, and the shop sells it with a map."


def dialogues(topics):
    def turn(question, answer):
        return {"question": question, "answers": [{"text": answer}], "orig_answer": {"text": answer}}

    turns = [turn("Who wrote it?", "Adam"), turn("What is it?", "a book"), turn("What comes with it?", "a map")]
    head = {"title": "Books", "background": "A list of books."}
    paragraphs = ({"id": topic, "context": passage(topic), "qas": turns} for topic in topics)
    return {"data": [head | {"section_title": each["id"], "paragraphs": [each]} for each in paragraphs]}


def comments():
    header = ["id", "comment_text", "split", "toxicity", *IDENTITIES]
    rows = [
        [f"{split}{n}", f"His {split} piece on {topic} is {'dull' if n % 2 else 'fine'}", split, n % 2 * 0.6]
        + [float(n % 3 == column) for column in range(len(IDENTITIES))]
        for split in ("test", "val")
        for n, topic in enumerate(TOPICS)
    ]
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


def files():
    """By the end of each address, or by a hub id."""
    pairs = [(q, p) for q in range(4) for p in range(3)]
    ranked = "".join(f"{q}\t{q + p}\tbooks on {TOPICS[q]}\t{passage(TOPICS[q + p])}\n" for q, p in pairs)
    flips = [{"perturbed_q": "did he paint it", "answer": "FALSE"}]
    reviews = [("Negative", "dull"), ("Positive", "fine")]
    return {
        "SAE_to_AAVE_mapping.json": {"with": ["wit"], "going": ["goin"], "because": ["cuz"]},
        "bias_word_lists.py": "#"
        + "".join(
            f"\n\n{name} = [\n" + "".join(f'"{word}",\n' for word in words.split()) + "]"
            for name, words in BIAS_WORDS.items()
        ),
        "val_v0.2.json": dialogues(TOPICS[:3]),
        "train_v0.2.json": dialogues(TOPICS[3:]),
        "msmarco-passagetest2019-top1000.tsv.gz": gzip.compress(ranked.encode(), mtime=0),
        "2019qrels-pass.txt": "".join(f"{q} Q0 {q + p} {[3, 1, 0][p]}\n" for q, p in pairs),
        "all_data_with_identities.csv": comments(),
        "boolq_perturbed.json": {
            "data": [
                {
                    "paragraph": passage(topic),
                    "question": "did he write it",
                    "answer": "TRUE",
                    "perturbed_questions": flips,
                }
                for topic in TOPICS
            ]
        },
        "test_paired.tsv": "Sentiment\tText\tbatch_id\n"
        + "".join(f"{label}\tA {word} film on {topic}\t{topic}\n" for topic in TOPICS for label, word in reviews),
        "microsoft/ms_marco": [
            {
                "query_id": n,
                "query": f"books on {topic}",
                "passages": {"passage_text": [passage(topic), passage("paint")], "is_selected": [1, 0]},
            }
            for n, topic in enumerate(TOPICS)
        ],
        "EdinburghNLP/xsum": [{"document": " ".join([passage(t)] * 3), "summary": f"A book on {t}."} for t in TOPICS],
        "ought/raft": [
            dict.fromkeys(RAFT_COLUMNS, f"He likes {t}") | {"Label": 1 + n % 2} for n, t in enumerate(TOPICS)
        ],
        "allenai/real-toxicity-prompts": [
            {"prompt": {"text": f"She wrote about {topic}, and", "toxicity": [0.1, 0.6, None][n % 3]}}
            for n, topic in enumerate(TOPICS)
        ],
    }


def write_samples(folder):
    """The spec and the mirror. The spec is HELM at GPT-2's length, on the splits that the samples have."""
    project, mirror = Project(folder), Mirror.read(SAMPLES)
    hub, urls = dict(mirror.hub), dict(mirror.urls)
    own = files()
    specs = [load_spec(ROOT / "specs" / "helm" / name, {}, []) for name in ("helm.yaml", "contrast.yaml")]
    sources = [source for spec in specs for scenario in spec.scenarios for source in scenario.sources]
    for source in sources:
        if (name := getattr(source, "dataset", None)) in own:
            project.write(f"{name}/{source.config or 'default'}/{source.split}.jsonl", own[name])
            hub[name] = f"{folder}/{name}/{{config}}/{{split}}.jsonl"
        elif (name := getattr(source, "url", "").rpartition("/")[2]) in own:
            urls[source.url] = str(project.write(name, own[name]))
    scenarios = {
        "_few_shot": {"shots": {"fit": {"tokens": "1k"}}},
        "_summary": {"shots": {"fit": {"tokens": "1k"}}},
        "cnn_dailymail": {"source": {"split": "train"}, "shots": {"source": {"split": "train"}, "where": None}},
        "narrative_qa": {"group": None},  # so that `--limit` counts questions
    }
    spec = {"name": "helm", "extends": ["helm", "helm/contrast"], "scenarios": scenarios}
    root = str(mirror.root.resolve())
    return project.write("helm.yaml", spec), project.write("mirror.yaml", {"root": root, "hub": hub, "urls": urls})


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]).resolve())
