"""Running a command under bubblewrap: it writes in the project only, has no network but its
session's loopback, and sees neither the home folder nor the user's variables."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from sessions.errors import InputError
from sessions.text import one_line

from ..base.checkouts import pointed_to
from ..base.rules import wildcard
from . import sensitive
from .commons import Commons
from .places import Places, pattern_of
from .survey import git_configs_with_secrets, survey

_ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_ROOT = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
_TOOLCHAINS = """
    .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools
    .local/share/mise .local/share/pnpm .local/share/fnm .local/share/virtualenvs .virtualenvs
    .cache/pypoetry/virtualenvs .pyenv .rbenv .asdf .sdkman .nvm .volta .bun .deno/bin .ghcup .opam
    .rustup .cargo/bin .cargo/registry .cargo/git go/bin go/pkg .m2/repository .gradle/caches
    .gradle/wrapper .nuget/packages .nix-profile miniconda3 miniforge3 anaconda3 micromamba
    .conda/envs .config/git/ignore
    """.split()
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_VARIABLES = """
    PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TERM COLORTERM NO_COLOR CI
    VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT PYENV_VERSION RBENV_ROOT GEM_HOME GEM_PATH
    NVM_DIR NODE_PATH NODE_ENV VOLTA_HOME ASDF_DIR CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN
    GOPATH GOROOT GOFLAGS JAVA_HOME ANDROID_HOME DOTNET_ROOT
    CC CXX CFLAGS CXXFLAGS LDFLAGS LD_LIBRARY_PATH PKG_CONFIG_PATH
    """.split()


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


def variables(env: Mapping[str, str], places: Places) -> dict[str, str]:
    allowed = (*_VARIABLES, *places.sandbox.env)
    return {name: env[name] for name in env if any(wildcard(one, name) for one in allowed)}


def wrapped(
    argv: list[str],
    folder: Path,
    places: Places,
    env: Mapping[str, str],
    may_read: Callable[[Path], bool],
    scratch: Path,
    commons: Commons,
) -> list[str]:
    """`may_read` says which credentials stay in view. `scratch` must outlast the command."""
    if not places.is_project:
        raise InputError(
            f"The sandbox confines commands to a project, and {places.project} is not one. "
            "Move to a project's folder with /cd, or use --approve ask."
        )
    home, project = Path.home().resolve(), places.project
    # Sockets under /run, such as Docker's, would work even though the mount is read-only.
    mounts = []
    for masked in filter(os.path.isdir, ("/run", str(home))):
        mounts += ["--tmpfs", masked]
    git_folders = list(_outside_git_folder(project))
    mounts += _binds("--ro-bind-try", [*_toolchains(home, env, places), *git_folders])
    mounts += _binds("--bind", [project])

    hidden = [*places.paths, *places.private, *_denied_elsewhere(places)]
    secret = [file for git in git_folders for file in git_configs_with_secrets(git)]
    read_only = [path for path in sensitive.in_use(project) if places.inside(path)]
    for finding, path in survey(project, places):
        if finding == "read-only":
            read_only.append(path)
        elif finding != "credentials":
            hidden.append(path)
        elif not may_read(path):
            secret.append(path)
    mounts += _binds("--ro-bind", filter(places.inside, _outermost(read_only)))
    for number, path in enumerate(_outermost([*hidden, *secret])):
        if project.is_relative_to(path):
            continue
        if path.is_dir():
            mounts += ["--tmpfs", str(path)]
        elif path in secret and sensitive.is_git_config(str(path)):  # Git needs the rest of it.
            text = path.read_text(errors="replace")
            (copy := scratch / str(number)).write_text(sensitive.GIT_SECRET.sub("", text))
            mounts += ["--ro-bind", str(copy), str(path)]
        else:
            mounts += ["--ro-bind", os.devnull, str(path)]
    mounts += _binds("--ro-bind-try", places.also_readable)
    start = ["--setenv", "TMPDIR", "/tmp", "--chdir", str(folder), "--"]
    bwrap = require(env)
    join, tmp = commons.open(bwrap)
    root = [*_ROOT, "--bind", str(tmp), "/tmp", *_own_in_tmp(mounts, scratch)]
    return [_nsenter(), *join, bwrap, *root, *mounts, *_ISOLATION, "--share-net", *start, *argv]


def _nsenter() -> str:
    if not (program := shutil.which("nsenter", path=os.defpath)):
        raise InputError("The sandbox needs nsenter. Install util-linux, or use --approve ask.")
    return program


def _own_in_tmp(mounts: list[str], scratch: Path) -> list[str]:
    """What leads to a mount in `/tmp` is not shared, or one command could swap it for a link and
    so move the next one's mounts."""
    paths = (Path(word) for word in mounts if word.startswith("/tmp/"))
    tops = {Path(*path.parts[:3]) for path in paths if not path.is_relative_to(scratch)}
    return [word for top in sorted(tops) if top.is_dir() for word in ("--tmpfs", str(top))]


def _binds(option: str, paths: Iterable[Path]) -> list[str]:
    return [word for path in paths for word in (option, str(path), str(path))]


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """Those that exist, resolved, and without any that lies in another."""
    kept: list[Path] = []
    for path in sorted({Path(os.path.realpath(path)) for path in paths if os.path.exists(path)}):
        if not kept or not path.is_relative_to(kept[-1]):
            kept.append(path)
    return kept


def _toolchains(home: Path, env: Mapping[str, str], places: Places) -> list[Path]:
    """What stays in view of the home folder."""
    found = [home / name for name in _TOOLCHAINS]
    for entry in filter(os.path.isabs, env.get("PATH", "").split(os.pathsep)):
        folder = Path(os.path.realpath(entry))
        if folder.parent.is_relative_to(home):
            found += [folder, *(folder.parent / name for name in _BESIDE_BIN)]
    found = [path for path in found if not home.is_relative_to(os.path.realpath(path))]
    found += (Path(os.path.expanduser(name)) for name in places.sandbox.read)
    return [path for path in sorted(set(found)) if os.path.exists(path)]


def _outside_git_folder(project: Path) -> Iterator[Path]:
    """The repository that a worktree or a submodule belongs to."""
    if (project / ".git").is_file():
        own = pointed_to(project / ".git")
        if (own / "HEAD").is_file():
            yield from (folder for folder in own.parents if folder.name == ".git")


def _denied_elsewhere(places: Places) -> Iterator[Path]:
    """What the deny rules with an absolute pattern match today."""
    for rule in places.hiding:
        fixed, star, _ = pattern_of(rule).partition("*")
        root = Path(os.path.dirname(fixed) if star else fixed)
        if not root.is_absolute() or places.inside(root):
            continue
        if places.hidden(root):
            yield root
        else:
            yield from (path for finding, path in survey(root, places) if finding == "hidden")
