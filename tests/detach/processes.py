"""The processes of a test's home, wherever in the tree of processes they have ended up."""

import glob
import os
from contextlib import suppress
from pathlib import Path


def processes(home):
    mark, found = f"HERMES_TUI_HOME={home.folder}\0".encode(), []
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with suppress(OSError):
            if mark in Path(f"/proc/{pid}/environ").read_bytes():
                found.append(pid)
    return found


def host_of(home, key=1):
    """The process that holds a session's writer lock, if any does."""
    lock = home.folder / "locks" / str(key)
    for pid in processes(home):
        for link in glob.glob(f"/proc/{pid}/fd/*"):
            with suppress(OSError):  # Any of its files may be closed meanwhile.
                about = Path(link.replace("/fd/", "/fdinfo/"))
                if Path(link).readlink() == lock and "WRITE" in about.read_text():
                    return pid
    return None


def sockets(home):
    return list(home.folder.glob("locks/*.sock"))
