"""Running a command under bubblewrap: it writes in the project only, and has no network."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from sessions.errors import InputError
from sessions.text import one_line

from .places import Places

_ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_ROOT = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]


@cache
def _trouble(program: str) -> str:
    trial = subprocess.run(
        [program, *_ROOT, *_ISOLATION, "true"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={"PATH": os.defpath},
    )
    return (
        one_line(trial.stderr.decode(errors="replace")) or "it failed" if trial.returncode else ""
    )


def require(env: Mapping[str, str]) -> str:
    """The path of a bubblewrap that works here."""
    program = shutil.which("bwrap", path=env.get("PATH"))
    if why := _trouble(program) if program else "bwrap is not on PATH":
        raise InputError(
            f"The sandbox needs bubblewrap, on Linux: {why}. Install it (apt install bubblewrap), "
            "or use --approve ask."
        )
    return str(program)


def wrapped(argv: list[str], places: Places, env: Mapping[str, str]) -> list[str]:
    project = str(places.project)
    # Sockets under /run, such as Docker's, would work even though the mount is read-only.
    mounts = [*_ROOT, *(["--tmpfs", "/run"] if Path("/run").is_dir() else [])]
    mounts += ["--bind", project, project, "--ro-bind-try", f"{project}/.git", f"{project}/.git"]
    masked: list[Path] = []
    for path in sorted(
        {p.resolve() for p in (*places.homes, *places.private, *places.denied_paths())}
    ):
        covered = any(path.is_relative_to(earlier) for earlier in masked)
        if path.exists() and not covered and not places.project.is_relative_to(path):
            masked.append(path)
            mounts += (
                ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
            )
    for folder in places.lent:
        mounts += ["--ro-bind-try", str(folder), str(folder)]
    start = ["--setenv", "TMPDIR", "/tmp", "--chdir", str(places.cwd), "--"]
    return [require(env), *mounts, *_ISOLATION, *start, *argv]
