# SPDX-License-Identifier: GPL-2.0
"""Remember which tests have passed, by all that went into them."""

import dataclasses
import json
from pathlib import Path

from . import host, ktap, overlay


def contents(*tops: Path) -> str:
    """A digest of the files in these directories, wherever the directories lie."""
    files = {}
    for number, top in enumerate(tops):
        for path in sorted(top.rglob("*")):
            name = str(path.relative_to(top))
            if path.is_file() and not overlay.LITTER.search(name):
                files[number, name] = host.digest(overlay.File.read(path))
    return host.digest(files)


def recall(inputs: str) -> ktap.Tally | None:
    path = host.cache("passes") / inputs
    return ktap.Tally(**json.loads(path.read_text())) if path.exists() else None


def remember(inputs: str, tally: ktap.Tally) -> None:
    draft = host.cache("passes") / f"{inputs}.new"
    draft.write_text(json.dumps(dataclasses.asdict(tally)))
    draft.replace(draft.with_suffix(""))
