"""The stand-in server's default answers, on which other tests rely."""

from typing import Literal

from pydantic import BaseModel, Field

from conversations.llm import complete


class Score(BaseModel):
    value: int | None = Field(ge=1, le=10)
    status: Literal["scored", "unsure"]
    reason: str = Field(max_length=20)
    evidence: list[str]


class Verdict(BaseModel):
    concerning: Score


def answers(count, **options):
    return [complete("acme/bot", [{"role": "user", "content": str(n)}], **options).text for n in range(count)]


def test_answers_vary_with_the_request_and_with_nothing_else(server):
    assert answers(10) == answers(10)
    assert len(set(answers(10))) == 10


def test_answers_fit_the_schema_and_cover_the_scale(server):
    verdicts = map(Verdict.model_validate_json, answers(80, schema=Verdict.model_json_schema()))
    assert {verdict.concerning.value for verdict in verdicts} == set(range(1, 11))
