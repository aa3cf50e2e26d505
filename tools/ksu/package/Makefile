# SPDX-License-Identifier: GPL-2.0
# The manual pages, the completion and the hooks for kernel packages.
# make [O=<build directory>] [DESTDIR=<root>] [install]

O ?= .
manual := ../../../Documentation/ksu/reference
pages := ksu-image.1 ksu.conf.5 ksu-update.8

about_ksu-image := check and show what a kernel update would carry
about_ksu.conf := what a kernel update keeps and restarts
about_ksu-update := replace the kernel while services keep running

all: $(pages:%=$(O)/%)

.DELETE_ON_ERROR:
.SECONDEXPANSION:
$(pages:%=$(O)/%): $(O)/%: $(manual)/$$(basename $$*).rst man-page
	./man-page $< $* '$(about_$(basename $*))' >$@

install: all
	$(foreach page,$(pages),install -D -m 644 -t \
		$(DESTDIR)/usr/share/man/man$(subst .,,$(suffix $(page))) $(O)/$(page) &&) :
	install -D -m 644 completion $(DESTDIR)/usr/share/bash-completion/completions/ksu-update
	ln -sf ksu-update $(DESTDIR)/usr/share/bash-completion/completions/ksu-image
	install -D -t $(DESTDIR)/usr/libexec/ksu kernel-hook
	install -D postinst $(DESTDIR)/etc/kernel/postinst.d/zzz-ksu
	install -D postrm $(DESTDIR)/etc/kernel/postrm.d/zzz-ksu
	install -D -t $(DESTDIR)/usr/lib/kernel/install.d 99-ksu.install

clean:
	rm -f $(pages:%=$(O)/%)

.PHONY: all install clean
