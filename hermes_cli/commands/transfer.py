"""Sessions in and out: `session show`, `export` and `import`, and `import` of a whole home."""

import gc
import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from sessions import documents, health, record_json, records
from sessions.errors import InputError, StoreError
from sessions.store import Session, Store
from sessions.text import counted
from tui_gateway.config.files import ConfigFiles
from tui_gateway.config.load import parse
from tui_gateway.config.secrets import Secrets

from .. import output
from ..output import show_json, tell
from .common import open_store, read_store, summary


def _secrets() -> Secrets:
    """A broken config must not keep anyone from their sessions."""
    files = ConfigFiles(os.environ)
    try:
        return Secrets(files.load())
    except InputError:
        return Secrets(parse("", files.paths, files.env))


def show(options: Namespace) -> int:
    return export(Namespace(ref=options.ref, all=False, format="json" if options.json else "md"))


def export(options: Namespace) -> int:
    if bool(options.ref) == options.all:
        raise InputError("Give a session, or --all.")
    secrets = _secrets()  # A key may have been typed before it was configured.
    written: set[int] = set()
    damaged: list[str] = []
    page: list[records.Record] = []

    def write(store: Store) -> None:
        if options.all:
            health.require_reachable(store.db)
        for session in reversed(store.select()) if options.all else [store.find(options.ref)]:
            if session.key in written:
                continue
            record = secrets.scrubbed(records.load(store, session))
            if sum(m.role != "summary" for m in record.messages) < session.message_count:
                raise store.db.damaged(f"the messages of session {session.id} are missing")
            written.add(session.key)
            if record.damaged:
                damaged.append(session.id)
            if options.format == "html":
                page.append(record)
            elif options.format == "md":
                output.show(documents.to_markdown(record), "\n" if options.all else "")
            else:
                show_json(record_json.to_json(record))
        if options.format == "html":
            output.show(documents.to_html(page), "")

    read_store(write)
    if damaged:
        raise StoreError(
            f"Messages of {', '.join(damaged)} are damaged. What could be read of them was "
            "written, and marked. Run `hermes-tui doctor --repair`."
        )
    return 0


def _finish(sessions: Sequence[Session], already: int, failures: int, as_json: bool) -> int:
    text = f"Imported {counted(len(sessions), 'session')}."
    if already:
        text += f" {already:,} here already."
    if as_json:
        tell(text)
        show_json(list(map(summary, sessions)))
    else:
        output.show(text + f" Its id is {sessions[0].id}." if len(sessions) == 1 else text)
    return InputError.exit_code if failures else 0


def load(options: Namespace) -> int:
    from sessions.importers import jsonl

    failures, secrets = 0, _secrets()

    def readable() -> Iterator[records.Record]:
        nonlocal failures
        for record in jsonl.read(Path(options.path)):
            if isinstance(record, InputError):
                tell(f"hermes-tui: {secrets.redact(str(record))}")
                failures += 1
            else:
                yield secrets.scrubbed(record)

    with open_store() as store:
        new, already = records.save_all(store, readable())
    return _finish(new, already, failures, options.json)


def from_home(options: Namespace) -> int:
    if options.source == "claude":
        from tui_gateway.host.claude_home.merge import import_home

        usual = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    else:
        from tui_gateway.host.hermes_home.merge import import_home

        usual = os.environ.get("HERMES_HOME") or "~/.hermes"
    gc.enable()
    home = Path(options.home or usual).expanduser()
    shown_at = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal shown_at
        live = sys.stderr.isatty()
        if done == total or time.monotonic() - shown_at > (0.1 if live else 2):
            shown_at = time.monotonic()
            end = "\r" if live and done < total else "\n"
            print(f"Sessions: {done:,} of {total:,}", end=end, file=sys.stderr, flush=True)

    files = ConfigFiles(os.environ)
    with open_store() as store:
        report = import_home(files, store, home, progress)
    secrets = _secrets()
    for verb, lines in (("Added", report.added), ("Skipped", report.skipped + report.failed)):
        for line in lines:
            tell(secrets.redact(f"{verb} {line.removesuffix('.')}."))
    return _finish(report.sessions, report.already, len(report.failed), options.json)
