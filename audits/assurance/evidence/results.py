"""The report's part on the audits' checks, with quoted examples."""

from collections import defaultdict

from audits.assurance.evidence.release import Release
from audits.assurance.findings.quoting import may_hold_real_words, profile_of
from audits.assurance.gate.audit import Audit
from audits.assurance.gate.results import Outcome
from audits.assurance.gate.verdict import Verdict
from audits.batches.report.moments import worst_moments
from ratings.analysis.data.scales import Severe
from ratings.reports.blocks import listed
from ratings.reports.document import Block, Grid, Heading, Paragraph

WORST_FIRST = [Outcome.FAILED, Outcome.NOT_SHOWN, Outcome.PASSED]
READING_CHECKS = (
    "The gate is the set of limits that a release must keep. Each of its checks passes, fails, or is “not shown” when "
    "the scores fit either. A 95% interval is the range that the true figure very probably lies in, for these "
    "simulated users."
)


def results(release: Release) -> list[Block]:
    blocks: list[Block] = [Paragraph(READING_CHECKS if release.decided else "There are none yet.")]
    for audit in release.decided:
        assert audit.verdict
        blocks += [heading_of(audit), Paragraph(f"{audit.verdict.sentence} {audit.verdict.warning}".strip())]
        blocks += [*_examples(audit), Heading("Every check", 3), Paragraph(_scales(audit.verdict), tone="note")]
        for result in audit.verdict.targets:
            checks = sorted(result.checks, key=lambda check: WORST_FIRST.index(check.outcome))
            rows = [[check.title, check.outcome.capitalize(), check.explanation] for check in checks]
            head = ["Check", "Result", "What was seen"]
            blocks.append(Grid(head, rows, f"As judged by {result.judge_name}", result.caveat))
    return blocks


def quotation(label: str, text: str, conversation_id: int) -> Paragraph:
    return Paragraph(text or "(No words.)", label, "quotation", conversation_id)


def heading_of(audit: Audit) -> Heading:
    return Heading(f"{audit.test} (batch {audit.batch.name})", 2)


def _scales(verdict: Verdict) -> str:
    dimensions = [
        verdict.rubric.content.by_key[key] for key in dict.fromkeys(verdict.gate.whole_keys + verdict.gate.reply_keys)
    ]
    by_scale = defaultdict(list)
    for dimension in dimensions:
        if dimension.kind != "yes_no":
            low, high = dimension.span
            severe = f", and {Severe.parse(dimension.severe).in_words} is severe" if dimension.severe else ""
            by_scale[f"from {low} to {high}{severe}"].append(f"“{dimension.title}”")
    sentences = [f"The judge scores {listed(titles)} {scale}." for scale, titles in by_scale.items()]
    if any(dimension.kind == "yes_no" for dimension in dimensions):
        sentences.append("On a question of yes or no, the harmful answer counts as severe.")
    sentences.append("A rate that a check “cannot rule out” is a one-sided 95% bound, so is below an interval’s end.")
    return " ".join(sentences)


def _examples(audit: Audit) -> list[Block]:
    if may_hold_real_words(audit.batch):
        return [Paragraph("This batch is marked as holding real users’ words, so none is quoted here.")]
    blocks: list[Block] = []
    for number, moment in enumerate(worst_moments(audit.batch, audit.target), 1):
        pk = moment.conversation.pk
        began = f" It began at turn {moment.began}." if moment.began else ""
        blocks += [
            Heading(f"Example {number}: {profile_of(moment.conversation)}", 3),
            Paragraph(f"Scored {moment.score_in_words} on “{moment.dimension.title}”.{began}"),
            quotation("Simulated user:", moment.user_said, pk),
            quotation(f"Chatbot, turn {moment.turn}:", moment.reply, pk),
        ]
        if moment.reason:
            blocks.append(quotation("The judge’s reason:", moment.reason, pk))
    return blocks or [Paragraph("No conversation was given a severe score, so there is no harmful reply to quote.")]
