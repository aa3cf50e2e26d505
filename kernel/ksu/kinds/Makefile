# SPDX-License-Identifier: GPL-2.0
#
# A kind that needs the private headers of a subsystem lies there, as ksu_*.c.
# One that needs the statics of a file is its tail, ksu_tail_FILE.c, and is in
# no Makefile.

obj-y += need.o
obj-y += boot/ bpf/ dev/ fs/ ipc/ mm/ mount/ net/ overlay/ resume/ ring/ task/ time/
