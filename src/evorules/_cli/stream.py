"""`evorules stream`: test-then-train on a file or a pipe."""

import sys
from contextlib import redirect_stdout

import typer

from evorules._cli.console import announce_compiling, print_json, say
from evorules._cli.options import Jobs, Json, Seed
from evorules._cli.reading import DataFile, Reading
from evorules._cli.report import check_report, source_name, write_report
from evorules._cli.streaming.options import Files, LateLabels, Learning, Request
from evorules._common.outputs import check_outputs


def stream(
    data: DataFile,
    learning: Learning,
    late: LateLabels,
    files: Files,
    reading: Reading,
    seed: Seed = 0,
    jobs: Jobs = 1,
    as_json: Json = False,
) -> None:
    """Learn a rule from a drifting stream: predict each row, then learn its label."""
    request = Request(data, reading, learning, late, files, seed, jobs)
    check_outputs(reading.files(data), files.paths)
    check_report(files.report)

    from evorules._cli.streaming.display import scores_text, summary_json, summary_text
    from evorules._cli.streaming.job import run_job

    announce_compiling()
    outcome = run_job(request)
    try:
        if files.report:
            from evorules._stream.page import stream_page

            scores = scores_text(outcome.result, outcome.counts)
            page = stream_page(source_name(data), outcome.result, outcome.snapshots, scores)
            write_report(files.report, page)
    finally:  # a full disk must not cost the result
        with redirect_stdout(sys.stderr if files.use_standard_output else sys.stdout):
            if as_json:
                print_json(summary_json(outcome.result, outcome.counts))
            else:
                print(summary_text(outcome.result, outcome.counts))
    if outcome.failure:
        raise outcome.failure
    if outcome.cut_short_by:
        say("Stopped before the end of the file. The same command goes on from the checkpoint.")
        raise typer.Exit(128 + outcome.cut_short_by)
