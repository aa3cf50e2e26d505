# SPDX-License-Identifier: GPL-2.0
"""The images. Each has only the files that it needs, since an import is slow under emulation."""

import functools
import threading
from pathlib import Path

from ksujob.support import sh
from ksujob.tree import Tree

STORE = Path("/srv/images")
POSTGRES = "/usr/lib/postgresql/15/bin/postgres"
# This library would be half of the image, so a volume brings it.
ICU_DATA = Path("/usr/lib/x86_64-linux-gnu/libicudata.so.72")

_lock = threading.Lock()


def tools(tree):
    tree.add("/usr/bin/busybox")
    sh("chroot", tree.root, "/usr/bin/busybox", "--install", "-s", "/usr/bin")


def nginx(tree):
    """As in the usual images, the server opens its standard error again by name."""
    tree.add_programs("/usr/sbin/nginx")
    tree.add_directories("/etc/nginx")
    tree.add("/etc/ssl/certs/ssl-cert-snakeoil.pem", "/etc/ssl/private/ssl-cert-snakeoil.key")
    tree.make_directories("/var/lib/nginx", "/var/log/nginx")
    (tree / "/var/log/nginx/error.log").symlink_to("/dev/stderr")


def postgresql(tree):
    tree.add_programs(POSTGRES)
    (tree / ICU_DATA.resolve()).unlink()
    tree.add("/usr/lib/postgresql/15/lib/plpgsql.so")
    tree.add_directories("/usr/lib/locale/C.utf8", "/usr/share/postgresql/15/timezonesets")
    (tree / "/etc/pg_hba.conf").write_text("host all postgres all trust\n")
    (tree / "/etc/postgresql.conf").write_text(
        "data_directory = '/data'\n"
        "hba_file = '/etc/pg_hba.conf'\n"
        "ident_file = '/dev/null'\n"
        "listen_addresses = '*'\n"
        "unix_socket_directories = '/tmp'\n"
    )


@functools.cache
def _pack(recipe):
    tree, path = Tree(STORE / recipe.__name__), STORE / f"{recipe.__name__}.tar"
    recipe(tree)
    sh("tar", "--create", f"--file={path}", f"--directory={tree.root}", ".")
    return path


def archive(recipe):
    """The tar file of one of the functions above."""
    with _lock:
        return _pack(recipe)
