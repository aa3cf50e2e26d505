#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""How soon connections wake after an update, and how fast they are before and after.

Each round opens new connections, measures, updates the guest, and measures the
same connections again. Documentation/ksu/sockets.rst explains the figures.
"""

import asyncio
import bisect
import json
import os
import socket
import statistics
import struct
import time
from typing import NamedTuple, NoReturn

import link

GUEST = os.environ["KSU_GUEST"], 7000
ROUNDS = 4
CONNECTIONS = {"request": 4, "upload": 1, "download": 1}
WARM_UP_SECONDS, WINDOW_SECONDS = 3, 20
# The window after the update opens this long after the commit, whether all are awake or not.
WAKE_SECONDS = 0.5
REQUEST_SECONDS, SAMPLE_SECONDS = 0.1, 0.02
# More than any acknowledgement of data from before the pause should cover.
RESUMED_BYTES = 16384
TCP_INFO = struct.Struct("4xB19xI92xQ")
BACKED_OFF_TIMEOUTS = 3


async def connect(address: str, service: str) -> socket.socket:
    sock = socket.socket()
    sock.setblocking(False)
    sock.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.bind((address, 0))
    await asyncio.get_running_loop().sock_connect(sock, GUEST)
    sock.send(service[0].encode())
    return sock


class TcpInfo(NamedTuple):
    backoff: int
    unacked: int
    bytes_acked: int


class History:
    """A count that grows with time."""

    def __init__(self) -> None:
        self.times, self.counts = [time.monotonic()], [0]

    def note(self, count: int) -> None:
        self.times.append(time.monotonic())
        self.counts.append(count)

    def at(self, when: float) -> int:
        return self.counts[bisect.bisect(self.times, when) - 1]

    def reached(self, count: int) -> float:
        """When it got there, or the present if it still has not."""
        return [*self.times, time.monotonic()][bisect.bisect_left(self.counts, count)]


class Flow:
    """One connection. Requests are made at a steady pace, answered or not."""

    def __init__(self, kind: str, loss: float, sock: socket.socket) -> None:
        self.kind, self.loss, self.sock = kind, loss, sock
        self.asked, self.delivered = History(), History()
        self.timeouts = 0
        self.loop = asyncio.get_running_loop()
        work = {
            "request": [self.ask, self.receive],
            "upload": [self.send, self.watch_acknowledgements],
            "download": [self.receive],
        }
        self.tasks = [asyncio.create_task(job()) for job in (*work[kind], self.watch_timeouts)]

    async def ask(self) -> NoReturn:
        while True:
            await self.loop.sock_sendall(self.sock, b"request")
            self.asked.note(self.asked.counts[-1] + len(b"request"))
            await asyncio.sleep(REQUEST_SECONDS)

    async def receive(self) -> NoReturn:
        while data := await self.loop.sock_recv(self.sock, 1 << 20):
            self.delivered.note(self.delivered.counts[-1] + len(data))
        raise ConnectionError("the server has closed a connection")

    async def send(self) -> NoReturn:
        while True:
            await self.loop.sock_sendall(self.sock, bytes(1 << 16))

    def info(self) -> TcpInfo:
        data = self.sock.getsockopt(socket.SOL_TCP, socket.TCP_INFO, TCP_INFO.size)
        return TcpInfo(*TCP_INFO.unpack(data))

    async def watch_acknowledgements(self) -> NoReturn:
        while True:
            self.delivered.note(self.info().bytes_acked)
            await asyncio.sleep(SAMPLE_SECONDS)

    async def watch_timeouts(self) -> NoReturn:
        """A client that has not been stopped in time backs off all through the pause."""
        while True:
            info = self.info()
            # With nothing unacknowledged, the backoff is that of window probes, and harmless.
            self.timeouts = max(self.timeouts, info.backoff if info.unacked else 0)
            await asyncio.sleep(0.5)

    async def close(self) -> None:
        """Raise whatever has gone wrong."""
        for task in self.tasks:
            task.cancel()
        for result in await asyncio.gather(*self.tasks, return_exceptions=True):
            if isinstance(result, Exception):
                raise result
        self.sock.close()

    def awake_ms(self, commit: float) -> int:
        if self.kind == "request":
            goal = self.asked.at(commit)
        else:
            goal = self.delivered.at(commit) + RESUMED_BYTES
        return round(1000 * (self.delivered.reached(goal) - commit))

    def kbit_per_second(self, start: float) -> int:
        size = self.delivered.at(start + WINDOW_SECONDS) - self.delivered.at(start)
        return round(8 * size / WINDOW_SECONDS / 1000)


class Sample(NamedTuple):
    kind: str
    loss: float
    old: str
    new: str
    timeouts: int
    awake_ms: int
    before_kbit_s: int
    after_kbit_s: int


async def ask(control: socket.socket, order: str) -> list[str]:
    control.send(f"{order}\n".encode())
    return (await asyncio.get_running_loop().sock_recv(control, 4096)).decode().split()


async def clock_offset(control: socket.socket) -> float:
    """What to add to a time of the guest's, judging by the fastest of several round trips."""
    trips = []
    for _ in range(20):
        start = time.monotonic()
        (guest_ns,) = await ask(control, "time")
        trip = time.monotonic() - start
        trips.append((trip, start + trip / 2 - int(guest_ns) / 1e9))
    return min(trips)[1]


async def measure_update(control: socket.socket) -> list[Sample]:
    flows = [
        Flow(kind, loss, await connect(address, "echo" if kind == "request" else kind))
        for kind, count in CONNECTIONS.items()
        for address, loss in list(link.LOSS.items()) * count
    ]
    before = time.monotonic() + WARM_UP_SECONDS
    await asyncio.sleep(WARM_UP_SECONDS + WINDOW_SECONDS)
    old, new, commit_ns = await ask(control, "update")
    commit = int(commit_ns) / 1e9 + await clock_offset(control)
    after = commit + WAKE_SECONDS
    await asyncio.sleep(after + WINDOW_SECONDS - time.monotonic())
    samples = []
    for flow in flows:
        rates = flow.kbit_per_second(before), flow.kbit_per_second(after)
        awake = flow.awake_ms(commit)
        samples.append(Sample(flow.kind, flow.loss, old, new, flow.timeouts, awake, *rates))
        await flow.close()
    return samples


def summary(samples: list[Sample]) -> str:
    awake = [sample.awake_ms for sample in samples]
    text = (
        f"{samples[0].kind:8} {samples[0].loss:3.0%} loss, {len(samples):2} connections: "
        f"{sum(sample.timeouts >= BACKED_OFF_TIMEOUTS for sample in samples)} backed off, "
        f"awake after {statistics.median(awake):.0f} ms (worst {max(awake)} ms)"
    )
    if samples[0].kind == "request":
        return text
    before = statistics.mean(sample.before_kbit_s for sample in samples)
    after = statistics.mean(sample.after_kbit_s for sample in samples)
    return f"{text}, {before:.0f} kbit/s before, {after:.0f} after ({after / before - 1:+.1%})"


async def reach_server() -> socket.socket:
    while True:
        try:
            return await connect(min(link.LOSS), "control")
        except OSError:
            await asyncio.sleep(0.5)


async def main() -> None:
    link.move_behind_link()
    control, samples = await reach_server(), []
    for _ in range(ROUNDS):
        samples += await measure_update(control)
    control.shutdown(socket.SHUT_WR)
    await asyncio.get_running_loop().sock_recv(control, 1)
    for kind in CONNECTIONS:
        for loss in link.LOSS.values():
            print(summary([x for x in samples if (x.kind, x.loss) == (kind, loss)]))
    print(json.dumps({"client": os.uname().release, "samples": [x._asdict() for x in samples]}))


if __name__ == "__main__":
    asyncio.run(main())
