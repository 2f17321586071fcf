"""Write conversations (JSON Lines), ratings (long CSV) or a study's report to standard output."""

import argparse
import sys

from conversations.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, dest="kind")
    kinds.add_parser("conversations", help="finished conversations").add_argument("--batch", metavar="NAME")
    ratings = kinds.add_parser("ratings", help="the ratings that count")
    ratings.add_argument("--batch", metavar="NAME")
    ratings.add_argument("--study", metavar="NAME")
    ratings.add_argument("--all", action="store_true", help="add revisions, repeats, skips and the rest, each marked")
    report = kinds.add_parser("report", help="a study's agreement report")
    report.add_argument("--study", metavar="NAME", required=True)
    report.add_argument(
        "--format", choices=["html", "xlsx", "csv", "json", "svg", "methods", "snapshot"], default="html"
    )
    report.add_argument(
        "--part", choices=["test", "development", "all"], help="once a test set is open (default: test)"
    )
    report.add_argument("--judge", metavar="NAME", default="", help="the judge that the text and charts are about")


def run(args: argparse.Namespace) -> int:
    from vail_site.database import open_database

    open_database()
    if args.kind == "report":
        return _report(args)

    from conversations.batches import batch_named
    from conversations.exporting import json_lines
    from conversations.models import Batch, Conversation

    batches = [batch_named(args.batch)] if args.batch else list(Batch.objects.listed())
    if args.kind == "conversations":
        conversations = Conversation.objects.filter(batch__in=batches)
        sys.stdout.writelines(json_lines(conversations))
        if left_out := conversations.count() - conversations.rateable().count():
            print(f"{left_out} conversations are left out: unfinished, failed or with no reply.", file=sys.stderr)
        return 0

    from ratings.analysis.file_writing import to_csv
    from ratings.studies.lifecycle import study_named
    from ratings.table import batch_table, counting, for_export, study_table

    study = study_named(args.study) if args.study else None
    if study and args.batch and study.batch not in batches:
        raise InputError(f"The study {study.name} is of the batch {study.batch.name}, not {args.batch}.")
    table = study_table(study) if study else batch_table(batches)
    sys.stdout.buffer.write(to_csv(for_export(table if args.all else counting(table))))
    return 0


def _report(args: argparse.Namespace) -> int:
    from ratings.reports.exports import FORMATS
    from ratings.reports.report import report_now
    from ratings.studies.lifecycle import study_named

    chosen = FORMATS[args.format]
    if sys.stdout.isatty() and chosen.file.endswith((".zip", ".xlsx")):
        raise InputError(f"This format is not text: send it to a file, with > {chosen.file}.")
    sys.stdout.buffer.write(chosen.write(report_now(study_named(args.study), args.part, args.judge)))
    return 0
