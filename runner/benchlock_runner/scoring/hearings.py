"""Putting questions to judges: from stored verdicts where it can be done, and otherwise all together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from benchlock_frozen.credit import Credit
from benchlock_frozen.errors import BenchlockError, warn
from benchlock_frozen.judges import JudgeModel
from benchlock_frozen.references import Reference
from benchlock_frozen.scores import VERDICTS
from benchlock_frozen.verdicts import Call, JudgeSource, Question, Reply, Verdict

Result = TypeVar("Result")


class Judges(Protocol):
    def is_current(self, judge: JudgeModel, source: JudgeSource) -> bool:
        """False if it is known, without asking it anything, that the name now stands for another judge."""

    def answer(self, judge: JudgeModel, questions: Mapping[Question, Call]) -> tuple[list[Reply], JudgeSource]: ...


class Unjudged(Exception):
    def __init__(self, outcome: Literal["unreadable", "judge_failed"], cause: str) -> None:
        super().__init__(cause)
        self.outcome = outcome


@dataclass(frozen=True, slots=True)
class RepeatedCredit(Credit):
    repeats: tuple[float | None, ...] = ()  # None: unreadable


class VerdictBook:
    """With no `judges` it holds to what is stored, failures included."""

    def __init__(self, stored: Iterable[Verdict], judges: Judges | None) -> None:
        self._judges = judges
        self._sources: dict[JudgeModel, JudgeSource] = {}
        self._stored: dict[JudgeModel, dict[Question, Reply]] = defaultdict(dict)
        self._new: dict[Question, Reply] = {}
        self._open: dict[JudgeModel, dict[Question, Call]] = defaultdict(dict)
        self._checked: set[JudgeModel] = set()
        self.used: list[Verdict] = []
        for verdict in stored:
            judge = verdict.question.judge
            is_same = self._sources.setdefault(judge, verdict.source) == verdict.source
            if is_same and not (judges and verdict.reply.status == "failed"):
                self._stored[judge][verdict.question] = verdict.reply

    def settle(self, score: Callable[[], Result]) -> Result:
        """Scores until no question is open. There can be several rounds, since a verdict may raise new ones."""
        while True:
            self.used = []
            result = score()
            if not self._open:
                return result
            if self._judges is None:
                raise BenchlockError(f"{VERDICTS} lacks verdicts that the scores need", "score the run again")
            for judge in list(self._open):
                questions = self._open.pop(judge)
                replies, source = self._judges.answer(judge, questions)
                if source != self._sources.get(judge):  # one score never mixes two judges
                    self._retire(judge)
                self._sources[judge] = source
                self._new.update(zip(questions, replies, strict=True))

    def reply(self, call: Call, question: Question) -> Reply | None:
        """None if the question is still open."""
        judge = question.judge
        if self._judges and judge not in self._checked:
            self._checked.add(judge)
            if judge in self._sources and not self._judges.is_current(judge, self._sources[judge]):
                self._retire(judge)
        reply = self._new.get(question) or self._stored[judge].get(question)
        if reply is None:
            self._open[judge].setdefault(question, call)
        else:
            self.used.append(Verdict(call, question, reply, self._sources[judge]))
        return reply

    def _retire(self, judge: JudgeModel) -> None:
        if self._stored.pop(judge, None):
            warn(f"the stored verdicts came from another {judge.model}, or other settings, so it is asked again")


@dataclass(frozen=True)
class Hearing:
    """One metric's access to its judge, for one sample of one item."""

    book: VerdictBook
    reference: Reference
    metric: str
    sample: int

    def ask(self, questions: Sequence[tuple[str, Question]]) -> list[Reply]:
        """Takes each question with its call's name. An item with an open question is scored again later."""
        item = self.reference
        replies = [
            self.book.reply(Call(item.id, item.scenario, self.metric, name, self.sample), question)
            for name, question in questions
        ]
        for reply in replies:
            if reply is None or reply.status == "failed":
                raise Unjudged("judge_failed", str(reply and reply.error))
        return [reply for reply in replies if reply]
