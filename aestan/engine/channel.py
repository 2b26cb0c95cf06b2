"""Where conda-forge's packages come from: the public channel, or the mirror that the user's conda is set to."""

import os
from pathlib import Path
from typing import Any

from aestan.errors import ToolchainError

CONDA_FORGE = "conda-forge"


def conda_channel() -> str:
    """Return ``AESTAN_CONDA_CHANNEL``, or else conda-forge as conda's own settings locate it."""
    if chosen := os.environ.get("AESTAN_CONDA_CHANNEL"):
        return chosen
    settings = _conda_settings()
    for channel in map(str, settings.get("channels") or ()):
        if "://" in channel and channel.rstrip("/").endswith(f"/{CONDA_FORGE}"):
            return channel
    server = (
        (settings.get("custom_channels") or {}).get(CONDA_FORGE)
        or os.environ.get("CONDA_CHANNEL_ALIAS")
        or settings.get("channel_alias")
    )
    return f"{server.rstrip('/')}/{CONDA_FORGE}" if server else CONDA_FORGE


def _conda_settings() -> dict[str, Any]:
    import yaml

    settings: dict[str, Any] = {}
    # In conda's order: a later file overrules an earlier one.
    files = ["/etc/conda/.condarc", "/etc/conda/condarc", "~/.config/conda/.condarc", "~/.condarc"]
    for path in (Path(file).expanduser() for file in [*files, os.environ.get("CONDARC")] if file):
        if path.is_file():
            try:
                settings |= yaml.safe_load(os.path.expandvars(path.read_text("utf-8"))) or {}
            except yaml.YAMLError, ValueError, TypeError:
                raise ToolchainError(
                    f"{path} is not valid YAML. Mend it, or set AESTAN_CONDA_CHANNEL."
                ) from None
    return settings
