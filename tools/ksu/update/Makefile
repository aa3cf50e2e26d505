# SPDX-License-Identifier: GPL-2.0
# make [O=<build directory>] [DESTDIR=<root>] [install]

O ?= .
CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -Wshadow -Wmissing-prototypes
override CPPFLAGS += -D_GNU_SOURCE -I. -idirafter ../../../include/uapi -MMD -MP
override LDFLAGS += -Wl,--as-needed
override LDLIBS += -ljson-c -lkmod -lmnl -lmount -lsystemd -lz

objects = $(patsubst %.c,$(O)/%.o,$(wildcard $1))
programs := $(addprefix $(O)/,ksu-update ksu-worker ksu-loader ksu-init)
unitdir := $(DESTDIR)/usr/lib/systemd/system

all: $(programs)

$(O)/ksu-update: $(call objects,command/*.c input/*.c record/*.c lib/*.c)
$(O)/ksu-worker: $(call objects,worker/*.c advice/*.c boot/*.c system/*.c plan/*.c save/*.c)
$(O)/ksu-worker: $(call objects,machine/*.c machine/*/*.c input/*.c record/*.c lib/*.c)
$(O)/ksu-loader: $(call objects,loader/*.c machine/*.c machine/*/*.c lib/util.c)
# It is the only program in the next kernel's initrd.
$(O)/ksu-init: $(call objects,init/*.c machine/disks/*.c lib/util.c)
$(O)/ksu-init: $(call objects,machine/attachment.c machine/items.c machine/machine.c)
$(O)/ksu-init: $(call objects,machine/namespaces.c)
$(O)/ksu-init: override LDLIBS := -static
$(programs):
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(O)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

-include $(wildcard $(O)/*/*.d $(O)/*/*/*.d)

install: all
	install -D -t $(DESTDIR)/usr/sbin $(O)/ksu-update
	install -D -t $(DESTDIR)/usr/libexec/ksu $(filter-out %-update,$(programs))
	install -D -m 644 -t $(unitdir) units/*.service
	install -D -m 644 -t $(unitdir)/getty@.service.d units/ksu-getty.conf
	install -D -m 644 -t $(unitdir)/serial-getty@.service.d units/ksu-getty.conf
	install -D -m 644 -t $(DESTDIR)/etc/ksu ksu.conf
	install -d $(DESTDIR)/etc/ksu/ksu.conf.d $(unitdir)/sysinit.target.wants
	ln -sf ../ksu-restore.service $(unitdir)/sysinit.target.wants/

clean:
	rm -f $(O)/*/*.[od] $(O)/*/*/*.[od] $(programs)

.PHONY: all install clean
