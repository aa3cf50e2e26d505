# SPDX-License-Identifier: GPL-2.0
"""Hash in a pool of processes, which talk through pipes and POSIX semaphores."""

import hashlib
import multiprocessing


def stretch(number):
    digest = str(number).encode()
    for _ in range(200):
        digest = hashlib.sha256(digest).digest()
    return digest


with multiprocessing.Pool(3) as pool:
    print(hashlib.sha256(b"".join(pool.imap(stretch, range(100)))).hexdigest())
