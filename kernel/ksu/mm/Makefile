# SPDX-License-Identifier: GPL-2.0

obj-y += adopt.o anon.o extent.o resident.o space.o vma.o
