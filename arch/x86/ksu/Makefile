# SPDX-License-Identifier: GPL-2.0

obj-y += fallback.o fallback_code.o
obj-y += handover.o machine.o manifest.o mm.o resume.o thread.o tsc.o vdso.o vdso_image.o xstate.o
