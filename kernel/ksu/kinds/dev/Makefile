# SPDX-License-Identifier: GPL-2.0

obj-y += misc.o node.o number.o rfkill.o virtio_port.o watchdog.o
obj-$(CONFIG_KEYS) += crypt_key.o
obj-$(CONFIG_RTC_CLASS) += rtc.o

# Kinds are always built in. These call the input core and the framebuffer core,
# so they are built only if that core is built in too.
obj-$(filter y,$(CONFIG_INPUT)) += input.o
obj-$(CONFIG_FB_EFI) += framebuffer.o
obj-$(CONFIG_FB_VESA) += framebuffer.o
