# SPDX-License-Identifier: GPL-2.0
"""The jobs' library. What is in this file serves both in the guest and in the peer."""

import contextlib
import socket
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

# In seconds. An emulated guest on a busy host may need minutes for a boot.
PATIENCE = 300


def expect(actual: object, wanted: object) -> None:
    assert actual == wanted, f"got {actual!r:.2000}, not {wanted!r:.2000}"


def tries(what: str, limit: float = PATIENCE) -> Iterator[None]:
    """For a loop that is left once `what` has come. It fails after `limit` seconds."""
    deadline = time.monotonic() + limit
    while time.monotonic() < deadline:
        yield
    raise AssertionError(f"waited {limit} s in vain for {what}")


def wait_for(condition: Callable[[], T | None], what: str, limit: float = PATIENCE) -> T:
    """Returns the first true value of the condition."""
    attempts = tries(what, limit)
    while not (result := condition()):
        next(attempts)
        time.sleep(0.1)
    return result


def reach(address: tuple[str, int], limit: float = 2 * PATIENCE) -> socket.socket:
    """Connect to a port that may not be open yet. The limit stays as the socket's time-out."""

    def connect() -> socket.socket | None:
        with contextlib.suppress(OSError):
            return socket.create_connection(address, limit)
        return None

    return wait_for(connect, f"port {address[1]} of {address[0]} to open", limit)
