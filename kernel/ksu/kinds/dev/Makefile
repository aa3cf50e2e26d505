# SPDX-License-Identifier: GPL-2.0

obj-y += node.o

# Kinds are built in, and these call the cores of their subsystems.
obj-$(filter y,$(CONFIG_INPUT)) += input.o
obj-$(CONFIG_FB_EFI) += framebuffer.o
obj-$(CONFIG_FB_VESA) += framebuffer.o
