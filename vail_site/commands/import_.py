"""Read transcripts into a batch."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="OpenAI-style JSON Lines")
    parser.add_argument("--batch", required=True, metavar="NAME")
    parser.add_argument("--judge", action="append", default=[], metavar="MODEL", help="judge them too; repeatable")


def run(args: argparse.Namespace) -> int:
    from conversations.formats import read_transcripts
    from vail_site.database import open_database

    transcripts = [transcript for path in args.files for transcript in read_transcripts(path)]
    open_database()

    from ratings.workflows.launch import import_and_judge
    from vail_site.celery import check_broker
    from vail_site.watching import work_to_the_end

    if args.judge:
        check_broker()
    batch, added = import_and_judge(args.batch, transcripts, args.judge)
    for transcript in transcripts:
        for note in transcript.notes:
            print(f"{transcript.place}: {note}", file=sys.stderr)
    known = len(transcripts) - added
    print(f"Imported {added} conversations into {batch.name}." + (f" {known} were there already." if known else ""))
    return work_to_the_end(batch) if args.judge else 0
