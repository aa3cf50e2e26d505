# SPDX-License-Identifier: GPL-2.0
"""Make the README's recording from a run of the job "ssh"."""

import subprocess
import tempfile
from pathlib import Path

from . import host, kernel, packages, plans, suite

PICTURE = host.CHECKOUT / "Documentation/ksu/admin/ssh.svg"
TITLE = "ksu-update, run in tmux over ssh. Long waits are cut short."


def make(route: kernel.Route) -> int:
    packages.need("python3-pyte")
    # Not at the top: it needs the package.
    from . import svg

    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        job = suite.copy_job(plans.Step("ssh", route), Path(scratch))
        status = subprocess.run(suite.rehearsal(route, job), check=False).returncode
        if status:
            return status
        PICTURE.write_text(svg.draw((job / "session.cast").read_text(), TITLE), encoding="utf-8")
    print(PICTURE.relative_to(host.CHECKOUT))
    return 0
