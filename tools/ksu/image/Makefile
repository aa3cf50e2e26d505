# SPDX-License-Identifier: GPL-2.0
# make [O=<build directory>] [DESTDIR=<root>] [install]

top := ../../..
O ?= .
CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-unused-parameter
# The kernel's code is written for these.
override CFLAGS += -fno-strict-aliasing -fno-strict-overflow -fno-delete-null-pointer-checks
# Not -MMD, which takes what -idirafter finds for system headers, and so misses the schema.
override CPPFLAGS += -D_GNU_SOURCE -I../update -MD -MP
override CPPFLAGS += $(addprefix -idirafter ,$(top)/include/uapi $(top)/include $(O)/empty)
override LDLIBS += -ljson-c -lz

from_kernel := header reader schema writer
from_update := lib/text lib/util
objects = $(patsubst %,$(O)/%.o,$1)
library := $(call objects,file frames header reader show $(from_update))

all: $(O)/ksu-image

link = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(O)/ksu-image: $(library) $(call objects,command no_kinds schema)
	$(link)

# shim.h stands in for every header of the kernel's that user space lacks.
included := $(from_kernel:%=$(top)/kernel/ksu/image/%.c) $(top)/kernel/ksu/image/*.h \
	$(top)/include/ksu/{image/*,schema/*,engine/kind}.h
empty := $(addprefix $(O)/empty/,$(sort $(shell \
	bash -c "sed -n 's/^.include <\(linux\/.*\)>/\1/p' $(included)")))

$(empty):
	@mkdir -p $(@D)
	@touch $@

compile = $(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(call objects,$(from_kernel)): $(O)/%.o: $(top)/kernel/ksu/image/%.c Makefile | $(empty)
	$(compile) -include shim.h -Wno-sign-compare -Wno-missing-field-initializers

$(call objects,$(from_update)): $(O)/%.o: ../update/%.c Makefile | $(empty)
	@mkdir -p $(@D)
	$(compile)

$(O)/%.o: %.c Makefile | $(empty)
	@mkdir -p $(@D)
	$(compile)

install: all
	install -D -t $(DESTDIR)/usr/bin $(O)/ksu-image

clean:
	rm -rf $(O)/*.[od] $(O)/*/*.[od] $(O)/empty $(O)/ksu-image

.PHONY: all install clean

include test/programs.mk
-include $(wildcard $(O)/*.d $(O)/*/*.d)
