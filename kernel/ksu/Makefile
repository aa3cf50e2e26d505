# SPDX-License-Identifier: GPL-2.0
#
# This folder has the entry points and the phases of an update. They call the
# kinds, the kinds call the engine, and the engine calls the image code. No
# layer calls one above it.

obj-y += boot.o pause.o restore.o syscalls.o update.o
obj-y += settings/ kinds/ engine/ image/
