"""Metrics that ask another model."""

from benchlock_frozen.catalogue.kinds import (
    SHARE,
    TEXT_FORMS,
    MetricInfo,
    flag,
    one_of,
    open_option,
)

JUDGE_MODEL = {
    "model": open_option("text", "The judge: a hub id, perhaps with `@revision`, a folder, or an API's name for it."),
    "engine": one_of("What runs the judge.", "transformers", "vllm", "openai", "anthropic", "google", "replay"),
    "chat": flag(True, "Send the judge messages. False for a model with no chat template."),
    "max_tokens": open_option("count", "The longest reply.", 1024),
    "temperature": open_option("number", "The judge's temperature.", 0),
}
_JUDGE = {
    **JUDGE_MODEL,
    "calls": open_option(
        "structure", "Several prompts by name, in place of `prompt`. Formulas read each verdict by its name."
    ),
    "require": open_option("structure", "A formula, or a list of them, that a readable verdict makes true."),
    "value": open_option("structure", "The formula for the item's score.", "{{ verdict }}"),
    "range": open_option("structure", "The lowest and the highest value.", list(SHARE)),
    "repeats": open_option("count", "How often each prompt is put. The score is the mean.", 1),
    "fence": flag(True, "Set the response between two tags that it cannot hold."),
}
_CITATIONS = {
    "entailment": open_option("text", "An NLI model, or `judge` to ask `model`."),
    "passages": open_option("passages", "The field that lists the passages as the prompt numbers them.", "passages"),
    "split": one_of("What makes a statement: a sentence, or an entry between commas.", "sentences", "list"),
    "question": open_option("text field", "A field whose text is put before each statement."),
    "max_citations": open_option("count", "A statement's later marks are ignored.", 3),
    **JUDGE_MODEL,
}

METRICS = {
    "citation_recall": MetricInfo(
        "The share of statements that their cited passages entail.",
        TEXT_FORMS,
        _CITATIONS,
        gold="none",
        is_judged=True,
    ),
    "citation_precision": MetricInfo(
        "The share of citations that help to entail their statement.",
        TEXT_FORMS,
        _CITATIONS,
        gold="none",
        is_judged=True,
    ),
    "judge": MetricInfo("Another model's verdict on the answer.", TEXT_FORMS, _JUDGE, gold="none", is_judged=True),
}
