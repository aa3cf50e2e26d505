# SPDX-License-Identifier: GPL-2.0
# make [O=<build directory>] [DESTDIR=<root>] [install]

O ?= .
CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -Wshadow -Wmissing-prototypes
override CPPFLAGS += -D_GNU_SOURCE -idirafter ../../../include/uapi
override LDLIBS += -ljson-c -lz

policy := automatic config locks
common := bzimage cmdline losses outcome process record report request store syscalls text util $(policy)
ties := borrow journal login runtime sockets ties
command := command $(common)
boot := device hazards mounts settings volumes
worker := worker adopt cgroup kept plan restore save select systemd terminal units watchdog
worker += $(boot) $(ties) $(common)
unitdir := $(DESTDIR)/usr/lib/systemd/system

all: $(O)/ksu-update $(O)/ksu-worker

$(O)/ksu-update: $(command:%=$(O)/%.o)
$(O)/ksu-worker: $(worker:%=$(O)/%.o)
$(O)/ksu-update $(O)/ksu-worker:
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(O)/%.o: %.c $(wildcard *.h) ../../../include/uapi/linux/ksu.h
	@mkdir -p $(O)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

install: all
	install -D -t $(DESTDIR)/usr/sbin $(O)/ksu-update
	install -D -t $(DESTDIR)/usr/libexec/ksu $(O)/ksu-worker
	install -D -m 644 -t $(unitdir) ksu-*.service
	install -D -m 644 -t $(unitdir)/getty@.service.d ksu-getty.conf
	install -D -m 644 -t $(unitdir)/serial-getty@.service.d ksu-getty.conf
	install -D -m 644 -t $(DESTDIR)/etc/ksu ksu.conf
	install -d $(DESTDIR)/etc/ksu/ksu.conf.d $(unitdir)/sysinit.target.wants
	ln -sf ../ksu-restore.service $(unitdir)/sysinit.target.wants/

clean:
	rm -f $(O)/*.o $(O)/ksu-update $(O)/ksu-worker

.PHONY: all install clean
