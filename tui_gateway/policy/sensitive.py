"""Files that need the user's word even inside a project: credentials, and what runs by itself."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..base.patterns import lazy_pattern


def _names(patterns: str) -> re.Pattern[str]:
    """Matches the end of a path, from a slash on. `*` stays within one name."""
    ends = (re.escape(pattern).replace(r"\*", "[^/]*") for pattern in patterns.split())
    return lazy_pattern(rf"/(?:{'|'.join(ends)})\Z", re.IGNORECASE)


def _folders(names: str) -> re.Pattern[str]:
    return lazy_pattern(rf"/(?:{'|'.join(map(re.escape, names.split()))})(?:/|\Z)", re.IGNORECASE)


_CREDENTIAL_FILES = _names(
    """
    .env .env.* .env-* .env_* *.env .envrc .flaskenv .dev.vars .secrets .secret
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.keytab *.ovpn
    id_rsa* id_dsa* id_ecdsa* id_ed25519*
    .netrc _netrc .pgpass .my.cnf .npmrc .pypirc .git-credentials .htpasswd .s3cfg .boto
    .vault-token .vault_pass* .dockercfg .docker/config.json kubeconfig *.kubeconfig auth.json
    credentials .credentials.json credentials.json credentials.toml credentials.yml
    credentials.yaml credentials.ini credentials.csv credentials.xml credentials.txt
    secrets.json secrets.toml secrets.yml secrets.yaml secrets.ini secrets.txt
    client_secret*.json service-account*.json service_account*.json token.json
    *.tfstate *.tfstate.backup *.tfvars *.tfvars.json .terraformrc .*_history
    """
)
_CREDENTIAL_FOLDERS = _folders(
    ".ssh .aws .azure .gnupg .kube .password-store .config/gcloud .config/gh .config/rclone"
)
_PUBLIC = lazy_pattern(
    r"(?:[._-](?:example|sample|template|tmpl|tpl|dist|schema)(?:\.\w+)?|/(?:example|sample)\.env"
    r"|\.pub|/cacert\.pem|\.d\.ts|/id_[^/]*\.(?:py|go|rs|[jt]s|rb|java|[ch]|cpp|md)"
    r"|/(?:locales?|i18n|l10n|langs?|translations|messages)/(?:[^/]+/)?(?:auth|token)\.json)\Z",
    re.IGNORECASE,
)
_BACKUP = lazy_pattern(r"(?:~|\.(?:bak|backup|old|orig|save))\Z", re.IGNORECASE)
_PRIVATE_KEY = lazy_pattern(
    rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[rn])+"
    rb"(?!(?i:your|xxx|paste|replace|insert|change|private|key)|---)"  # A placeholder.
    rb"[\w+/:-]{4}"
)
_MAY_HOLD_A_KEY = lazy_pattern(r"/\.?[^/.]*\Z|\.(?:json|ya?ml|txt|asc|crt|priv|bak|old)\Z")
_GIT_CONFIG = lazy_pattern(r"/\.git/(?:.+/)?config(?:\.worktree)?\Z", re.IGNORECASE)
GIT_SECRET = lazy_pattern(
    r"(?im)(?<=://)(?!git@)[^/\s]+@|^[ \t]*(?:extraheader|\w*(?:pass|password|token|secret))\s*=.*"
)
"""What a git config may hold that is a credential."""

_START_UP = """
    .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .kshrc .cshrc .tcshrc
    .zshrc .zshenv .zprofile .zlogin .zlogout .xinitrc .xprofile .gitconfig .vimrc .tmux.conf
    .config/fish/config.fish .config/git/config
    """
_SELF_RUNNING_FILES = _names(
    _START_UP
    + """
    .envrc mise.toml .mise.toml .exrc .nvim.lua .dir-locals.el .gdbinit
    .pre-commit-config.yaml lefthook.yml .lefthook.yml .gitlab-ci.yml
    .vscode/tasks.json .vscode/settings.json .devcontainer.json devcontainer.json
    .mcp.json .cursor/mcp.json .claude/settings*.json .codex/config.toml
    site-packages/*.pth sitecustomize.py usercustomize.py
    """
)
_SELF_RUNNING_FOLDERS = _folders(
    """
    .git .husky .githooks .github/workflows .claude/hooks
    .config/fish .config/autostart .config/systemd Library/LaunchAgents
    """
)


def named_like_credentials(path: str) -> bool:
    path = _BACKUP.sub("", path)
    last_two = path.rfind("/", 0, path.rfind("/"))  # None of the patterns has more names.
    found = _CREDENTIAL_FILES.search(path, last_two) or _CREDENTIAL_FOLDERS.search(path)
    return bool(found) and not _PUBLIC.search(path)


def is_git_config(path: str) -> bool:
    return bool(_GIT_CONFIG.search(path))


def holds_credentials(path: str) -> bool:
    """By its name, or by what is in it: a private key, or a token in a git config."""
    if named_like_credentials(path):
        return not os.path.isdir(path) or bool(_CREDENTIAL_FOLDERS.search(path))
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return are_credentials(path, file.read(2**20 if is_git_config(path) else 1024))
    return False


def are_credentials(path: str, data: bytes) -> bool:
    """`holds_credentials` for what a file held or will hold."""
    if is_git_config(path):
        return bool(GIT_SECRET.search(data.decode(errors="replace")))
    return bool(_PRIVATE_KEY.search(data, 0, 1024)) or named_like_credentials(path)


def listed_as_credentials(path: str) -> bool:
    """`holds_credentials` for every file of a tree. It opens only the kinds that keys come in."""
    likely = _MAY_HOLD_A_KEY.search(path) or named_like_credentials(path)
    return bool(likely) and holds_credentials(path)


def named_like_self_running(path: str) -> bool:
    return bool(_SELF_RUNNING_FILES.search(path) or _SELF_RUNNING_FOLDERS.search(path))


def in_use(folder: Path) -> Iterator[Path]:
    """What runs by itself under any name: the hooks of the repository at `folder`, and the
    files that hooks and start-up files link to."""
    yield from (Path(os.path.realpath(Path.home() / name)) for name in _START_UP.split())
    with suppress(OSError):
        asked = subprocess.run(
            ["git", "-c", "safe.directory=*", "rev-parse", "--git-path", "hooks"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if asked.returncode == 0:
            hooks = folder / os.fsdecode(asked.stdout.rstrip(b"\n"))
            yield Path(os.path.realpath(hooks))
            yield from (Path(os.path.realpath(hook)) for hook in hooks.iterdir())
