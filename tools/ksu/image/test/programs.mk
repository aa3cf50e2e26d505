# SPDX-License-Identifier: GPL-2.0
# The programs of tools/ksu/tests/image_test.py, make fuzz and make test-data.
#
# Those that take KERNEL=vmlinux.o link that whole kernel as a library, for its
# schema and its kinds. A kind's validate() looks at nothing but the image, so it
# runs here as it does there.

rewriting := $(library) $(call objects,writer test/draft)
with_kernel := $(call objects,test/boot vmlinux)
exported := ksu_kind_validate ksu_kinds_init ksu_schema_of
replaced := ksu_frames_kept __cond_resched

$(O)/vmlinux.o: FORCE | $(empty)
	objcopy $(addprefix --keep-global-symbol=,$(exported) $(replaced)) \
		$(addprefix --weaken-symbol=,$(replaced)) \
		--rename-section .ksu_kinds=ksu_kinds $(KERNEL) $@

$(O)/round-trip: $(rewriting) $(call objects,test/round_trip no_kinds schema)
	$(link)

$(O)/ksu-image-kernel: $(library) $(call objects,command) $(with_kernel)
$(O)/damage: $(rewriting) $(call objects,test/damage test/mutate) $(with_kernel)
$(O)/fuzz: $(rewriting) $(call objects,test/fuzz test/mutate) $(with_kernel)

# Only code that boots a kernel needs the symbols and addresses of its linker script.
$(O)/ksu-image-kernel $(O)/damage $(O)/fuzz:
	$(link) -no-pie -Wl,--unresolved-symbols=ignore-all,--noinhibit-exec 2>$@.log || \
		{ cat $@.log; false; }

$(O)/sample: test/sample.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(CFLAGS) -pthread -o $@ $<

.PHONY: FORCE
