"""A mirror of every source that `specs/helmet` reads, written from given material in each source's layout."""

import csv
import hashlib
import io
import json
from dataclasses import dataclass
from itertools import cycle, islice

from benchlock_compiler.library import library
from benchlock_compiler.spec.layering import read_with_bases

KILT = {
    "nq-dev-multikilt_1000_k{}_dep6": "nq-train-multikilt_1000_k3_dep6",
    "triviaqa-dev-multikilt_1000_k{}_dep6": "triviaqa-train-multikilt_1000_k3_dep6",
    "hotpotqa-dev-multikilt_1000_k{}_dep3": "hotpotqa-train-multikilt_1000_k3_dep3",
    "popqa_test_1000_k{}_dep6": "popqa_test_1000_k3_dep6",
}


@dataclass
class Material:
    facts: list  # each has `question`, `answers`, and the `title` and `text` of its passage
    books: list  # of more than 580,000 characters
    reports: list  # each has `report` and `summary`
    labelled: list  # (text, label)


def _tree(name):
    return read_with_bases(library()[name], [], []).plain()


def _links(node, path=()):
    if isinstance(node, dict):
        if "url" in node:
            yield ".".join(path), node["url"]
        for key, child in node.items():
            yield from _links(child, (*path, key))


def write_mirror(project, material, hub=None, urls=None):
    """`hub` and `urls` are entries for files that exist already."""
    archive = _tree("helmet")["scenarios"]["_from_archive"]["source"]["url"]
    hub_entries = {}
    for path, rows in _hub_files(material).items():
        project.write(f"hub/{path}.jsonl", rows)
        dataset = path.rsplit("/", 2)[0]
        hub_entries[dataset] = f"hub/{dataset}/{{config}}/{{split}}.jsonl"
    url_entries = {}
    for number, (members, content) in enumerate(_members(material)):
        file = project.write(f"archive/{number}{members[0][members[0].rindex('.') :]}", content)
        url_entries |= {f"{archive}#data/{member}": str(file) for member in members}
    files = _url_files(material)
    for _, url in (*_links(_tree("helmet")), *_links(_tree("helmet/ruler"))):
        if (name := url.rpartition("/")[2]) in files and not url.startswith(tuple(urls or ())):
            url_entries[url] = str(project.write(f"urls/{name}", files[name]))
    return project.write("mirror.yaml", {"hub": hub_entries | (hub or {}), "urls": url_entries | (urls or {})})


def invented():
    """Material that needs no samples."""
    facts = [
        {
            "question": f"Who keeps lighthouse {n}?",
            "answers": [f"Keeper K{n}X"],
            "title": f"Lighthouse {n}",
            "text": f"Keeper K{n}X has kept lighthouse {n} for {n % 40} years.",
        }
        for n in range(200)
    ]
    book = "\n\n".join(f"On day {day} the ship sailed on. Nothing was sighted but the sea." for day in range(9000))
    reports = [{"report": f"Filing {n}.", "summary": f"A tenant sued in year {n}. The case settled."} for n in range(3)]
    labelled = [(f"request {n} about topic {n % 7}", f"topic_{n % 7}") for n in range(200)]
    return Material(facts, [book], reports, labelled)


def own_hashes(project, name):
    """Overrides that pin each address to the file that stands in for it."""
    files = {key: project.folder / "urls" / url.rpartition("/")[2] for key, url in _links(_tree(name))}
    return {
        f"{key}.sha256": hashlib.sha256(file.read_bytes()).hexdigest() for key, file in files.items() if file.exists()
    }


def _passage(fact):
    return {"title": fact["title"], "text": fact["text"]}


def _others(material, fact, count):
    answers = [answer.lower() for answer in fact["answers"]]
    others = {f["text"]: _passage(f) for f in material.facts if not any(a in f["text"].lower() for a in answers)}
    return list(others.values())[:count]


def _retrieved(material, facts, count):
    """Each question once with its gold first, and once with it last."""
    for fact in facts:
        gold, others = _passage(fact), _others(material, fact, count)
        common = {"question": fact["question"], "answers": fact["answers"], "s_pop": 10, "positive_ctxs": [gold]}
        yield from (common | {"ctxs": ctxs} for ctxs in ([gold, *others], [*others, gold]))


def _graded(material, facts, count):
    for fact in facts:
        others = _others(material, fact, count)
        passages = enumerate([others[0], _passage(fact), *others[1:]])
        ctxs = [{"id": str(100 + n), "text": passage["text"], "label": 3 * (n == 1)} for n, passage in passages]
        yield {"qid": fact["question"], "query": fact["question"], "ctxs": ctxs}


def _cited(material, facts, count):
    for fact in facts:
        yield {
            "question": fact["question"],
            "answer": f"{fact['answers'][0]} [1].",
            "answers": [fact["answers"]],
            "qa_pairs": [{"short_answers": fact["answers"]}],
            "docs": [_passage(fact), *_others(material, fact, count)],
        }


def _members(material):
    asked, shown = material.facts[:2], material.facts[2:5]
    tests = [f"kilt/{name.format(k)}.jsonl" for name in KILT for k in (105, 220, 440, 1000)]
    yield tests, list(_retrieved(material, asked, 1400))
    yield [f"kilt/{name}.jsonl" for name in KILT.values()], list(_retrieved(material, shown, 2))
    reranking = "msmarco/test_reranking_data_k{}_dep3.jsonl"
    yield [reranking.format(k) for k in (130, 285, 600, 1000)], list(_graded(material, asked, 1400))
    yield [reranking.format(10)], list(_graded(material, shown, 3))
    cited = json.dumps(list(_cited(material, asked, 1400)))
    yield [f"alce/{name}_eval_gtr_top2000.json" for name in ("asqa", "qampari")], cited
    summaries = [report["summary"] for report in material.reports]
    points = [{"id": n, "keypoints": summary.split(". ")} for n, summary in enumerate(summaries)]
    yield ["infbench/longbook_sum_eng_keypoints.jsonl"], points
    filings = [report["report"] for report in material.reports]
    cases = [
        {
            "id": f"case-{n}",
            "sources": [filings[n]] if n else [*filings, material.books[0]],
            **dict.fromkeys(("summary/short", "summary/long"), " ".join(summary.split()[:200])),
            "summary/short_keypoints": summary.split(". "),
        }
        for n, summary in enumerate(summaries[:3])
    ]
    yield ["multi_lexsum/multi_lexsum_val.jsonl"], cases


def _hub_files(material):
    facts, books = material.facts, material.books
    options = [fact["answers"][0] for fact in facts[:4]]
    asked = [
        {"id": n, "context": book, "input": facts[n]["question"], "answer": [options[n]], "options": options}
        for n, book in enumerate(books)
    ]

    def narrative(fact, text):
        answers = [{"text": answer} for answer in fact["answers"]]
        return {"document": {"text": text}, "question": {"text": fact["question"]}, "answers": answers}

    kinds = sorted({label for _, label in material.labelled})
    trec = [
        {"text": text, "coarse_label": kinds.index(label) % 6, "fine_label": kinds.index(label) % 50}
        for text, label in material.labelled
    ]
    infinitebench = "xinrongzhang2022/InfiniteBench/default/longbook"
    return {
        f"{infinitebench}_qa_eng": asked,
        f"{infinitebench}_choice_eng": asked,
        f"{infinitebench}_sum_eng": [row | {"answer": [material.reports[row["id"]]["summary"]]} for row in asked],
        "deepmind/narrativeqa/default/test": list(map(narrative, facts, books)),
        "deepmind/narrativeqa/default/validation": [narrative(fact, "") for fact in facts[4:6]],
        "emozilla/pg19-test/default/test": [{"text": book} for book in books],
        "CogComp/trec/default/test": trec[:2],
        "CogComp/trec/default/train": trec[2:],
        "rajpurkar/squad/default/validation": [
            {"id": n, "question": fact["question"], "context": fact["text"], "answers": {"text": fact["answers"]}}
            for n, fact in enumerate(facts)
        ],
        "hotpotqa/hotpot_qa/distractor/validation": [
            {
                "id": n,
                "question": fact["question"],
                "answer": fact["answers"][0],
                "context": {"sentences": [[fact["title"], ". ", fact["text"]], [other["text"]]]},
            }
            for n, (fact, other) in enumerate(zip(facts, islice(cycle(facts), 1, None), strict=False))
        ],
    }


def _table(header, rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *rows])
    return text.getvalue()


def _url_files(material):
    asked, shown = material.labelled[:2], material.labelled[2:]
    demos = {"demos": list(_cited(material, material.facts[2:5], 1))}
    annotated = [("home", label, f"{text} [time : today]") for text, label in material.labelled]
    return {
        "1074-0.txt": material.books[0],
        "asqa_revised.json": demos,
        "qampari_revised.json": demos,
        "test.csv": _table(["text", "category"], asked),
        "train.csv": _table(["text", "category"], shown),
        "data_oos_plus.json": {"val": asked[:1], "oos_val": asked[1:], "train": shown[9:], "oos_train": shown[:9]},
        "NLU-Data-Home-Domain-Annotated-All.csv": _table(
            ["scenario", "intent", "answer_annotation"], [*annotated, ("home", "none", "null")], ";"
        ),
    }
