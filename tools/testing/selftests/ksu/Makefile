# SPDX-License-Identifier: GPL-2.0
#
# make O=DIR [KDIR=TREE] [T=FILTER] job   DIR/job/, a ksu-vm job that runs the cases
# make O=DIR [KDIR=TREE] job-NAME         DIR/jobs/NAME/, from jobs/NAME/
#
# T is a comma-separated list of areas (mm) and programs (mm/huge, huge).
# TREE is a kernel tree, for kselftest.h. Any C file of an area that is not a
# program is a library for that area. Any C file of a job is a program.
# The directories of TREE that a job lists in from-kernel go into its linux/.
#
# These tests replace the running kernel, so they are not among the TARGETS of
# "make kselftest".

ifeq ($(O),)
$(error Name a build directory with O=)
endif

top := ../../../..
KDIR ?= $(top)
out := $(abspath $(O))
obj := $(out)/obj

CFLAGS := -std=gnu11 -O1 -g -Wall -pthread $(USERCFLAGS)
CPPFLAGS := -D_GNU_SOURCE -I. -I$(obj)/include -I$(KDIR)/tools/testing/selftests -MMD -MP
LDFLAGS := -pthread $(USERLDFLAGS)
LDLIBS := -lm

comma := ,
all_programs := $(basename $(wildcard */*_test.c))
matching = $(or $(filter $1/% $1 $1_test %/$1 %/$1_test,$(all_programs)), \
		$(error T: no area or program is called $1))
programs := $(if $(T),$(sort $(foreach t,$(subst $(comma), ,$(T)),$(call matching,$t))), \
		      $(all_programs))
peer := $(if $(filter net/%,$(programs)), \
	     $(or $(wildcard net/peer),$(patsubst %.c,$(obj)/%,$(wildcard net/peer.c))))

objects = $(patsubst %.c,$(obj)/%.o,$(filter-out %_test.c %/peer.c,$(wildcard $1/*.c)))
job_programs = $(patsubst %.c,$(obj)/%,$(wildcard jobs/$1/*.c))

.PHONY: job clean
.SECONDARY:
.SECONDEXPANSION:
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules
Q := $(if $(V),,@)

job: $(obj)/runner/run $(addprefix $(obj)/,$(programs)) $(peer)
	$(Q)rm -rf $(out)/job
	$(Q)mkdir $(out)/job
	$(Q)cp -p $< $(peer) $(out)/job
	$(Q)cd $(obj) && cp -p --parents $(programs) $(out)/job
	$(Q)echo --timeout 1800 $(if $(filter console/%,$(programs)),--screen) >$(out)/job/options

job-%: jobs/% $$(call job_programs,$$*)
	$(Q)rm -rf $(out)/jobs/$*
	$(Q)mkdir -p $(out)/jobs/$*
	$(Q)cp -pRL $(filter-out %.c %.h,$(wildcard $</*)) $(call job_programs,$*) $(out)/jobs/$*
	$(Q)for path in $(strip $(file <$</from-kernel)); do \
		mkdir -p $(out)/jobs/$*/linux/$$path && \
		cp -RLT $(KDIR)/$$path $(out)/jobs/$*/linux/$$path || exit; \
	done

clean:
	$(Q)rm -rf $(obj) $(out)/job $(out)/jobs

# Copies, so that the rest of a kernel's headers stay off the search path.
$(obj)/include/linux/ksu.h: $(top)/include/uapi/linux/ksu.h
	$(Q)install -D -m 644 $< $@

$(obj)/include/ksu/manifest.h: $(top)/include/ksu/manifest.h
	$(Q)install -D -m 644 $< $@

$(obj)/%.o: %.c Makefile | $(obj)/include/linux/ksu.h $(obj)/include/ksu/manifest.h
	@echo '  CC      $<'
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(obj)/%/lib.a: $$(call objects,$$*)
	$(Q)mkdir -p $(@D)
	$(Q)rm -f $@
	$(Q)$(AR) rcs $@ $^

link = $(Q)$(CC) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(addprefix $(obj)/,$(all_programs) net/peer runner/run): %: %.o $$(@D)/lib.a $(obj)/lib/lib.a
	$(link)

$(call job_programs,*): %: %.o $(obj)/lib/lib.a
	$(link)

-include $(wildcard $(obj)/*/*.d $(obj)/jobs/*/*.d)
