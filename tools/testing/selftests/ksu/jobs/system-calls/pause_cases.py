# SPDX-License-Identifier: GPL-2.0
"""The pause in which the saver runs alone, and the attachment that it writes."""

import os
import signal

from ksujob import expect
from ksujob.carried import other_kernel
from ksujob.support import JOB, read, sh
from updates import save


def still_runs(release):
    expect(os.uname().release, release)
    expect(sh("systemd-run", "--quiet", "--wait", "--pipe", "echo", "alive"), "alive")
    # The gate drops even these packets until it opens.
    sh("bash", "-c", "(echo >/dev/tcp/127.0.0.1/9) 2>&1 | grep refused")


def closing_the_pause_rolls_back():
    release = os.uname().release
    expect(save("pause", "close"), (0, ""))
    still_runs(release)


def a_saver_that_is_killed_in_the_pause_rolls_back():
    release = os.uname().release
    expect(save("pause", "die"), (-signal.SIGKILL, ""))
    expect(save("unmark"), (0, ""))
    still_runs(release)


def no_other_kernel_can_be_loaded_in_the_pause():
    release = os.uname().release
    status, blockers = save("pause", "reload")
    expect(status, 3)
    assert "another kernel has been loaded during the pause" in blockers, blockers
    still_runs(release)


def a_saver_that_hangs_in_the_pause_rolls_back():
    release = os.uname().release
    status, blockers = save("pause", "hang")
    expect(status, 3)
    assert "not within 60 s" in blockers, blockers
    still_runs(release)


def the_attachment_reaches_the_next_init():
    kernel = other_kernel()
    expect(save("pause", "attach"), (0, ""))
    expect(f"/boot/vmlinuz-{os.uname().release}", kernel)
    expect(read(JOB / "attachment"), "attached " * 10000)


def an_update_needs_no_pause():
    yield
    expect(read(JOB / "attachment"), "")


CASES = [
    closing_the_pause_rolls_back,
    a_saver_that_is_killed_in_the_pause_rolls_back,
    no_other_kernel_can_be_loaded_in_the_pause,
    a_saver_that_hangs_in_the_pause_rolls_back,
    the_attachment_reaches_the_next_init,
    an_update_needs_no_pause,
]
