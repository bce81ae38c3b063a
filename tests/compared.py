"""Replayed runs to compare."""

from typer.testing import CliRunner

import benchlock
from benchlock.cli import app


def questions(count, start=0, **fields):
    """Each field is a function of the question's number. The right answer is `yes`."""
    return [
        {"key": f"q{n:03}", "q": f"question {n}?", "a": "yes", **{name: make(n) for name, make in fields.items()}}
        for n in range(start, start + count)
    ]


def frozen(project, rows, **keys):
    return project.compile(rows, id="{{ key }}", **keys)


def marks(text):
    """`1` is the right answer, `0` a wrong one, and `-` a request that failed."""
    return [{"1": "yes", "0": "no", "-": None}[mark] for mark in text]


def replayed(project, benchmark, name, answers, **keywords):
    """A run of the model `name.jsonl` in the folder `name`. An answer of `{}` is missing, and so fails."""
    ids = benchmark.instances()["id"]
    lines = [answer if isinstance(answer, dict) else {"text": answer} for answer in answers]
    path = project.write(f"{name}.jsonl", [{"id": each, **line} for each, line in zip(ids, lines, strict=True) if line])
    return benchlock.run(benchmark, path, name, engine="replay", progress=False, **keywords)


def invoke(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout
