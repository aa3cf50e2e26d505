# SPDX-License-Identifier: GPL-2.0
#
# make O=DIR [KDIR=TREE] [T=FILTER] job   DIR/job/, a ksu-vm job that runs the cases
# make O=DIR [KDIR=TREE] job-NAME         DIR/jobs/NAME/, from jobs/NAME/
#
# T is a comma-separated list of areas (mm) and programs (mm/pages, pages).
# TREE is a kernel tree, for kselftest.h. Any C file of an area that is not a
# program is a library for that area. Any C file of a job is a program, or a
# shared library if its name ends in .so.c.
# Every job gets joblib/ksujob/. The other directories of joblib/ that it names
# in its file "uses" are laid under it, and their options come before its own.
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
peer := $(if $(filter net/%,$(programs)),joblib/net-peer/peer)

objects = $(patsubst %.c,$(obj)/%.o,$(filter-out %_test.c,$(wildcard $1/*.c)))
programs_in = $(patsubst %.c,$(obj)/%,$(wildcard $(addsuffix /*.c,$1)))
layers = $(addprefix joblib/,$(file <jobs/$1/uses)) jobs/$1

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

job-%: jobs/% $$(call layers,$$*) $$(call programs_in,$$(call layers,$$*))
	$(Q)rm -rf $(out)/jobs/$*
	$(Q)mkdir -p $(out)/jobs/$*
	$(Q)cp -pR joblib/ksujob $(filter $(obj)/%,$^) $(out)/jobs/$*
	$(Q)for path in $(filter-out %.c %.h,$(wildcard $(addsuffix /*,$(call layers,$*)))); do \
		case $$path in \
		*/options) cat $$path >>$(out)/jobs/$*/options ;; \
		*) cp -pR $$path $(out)/jobs/$* ;; \
		esac || exit; \
	done
	$(Q)for path in $(strip $(file <$</from-kernel)); do \
		mkdir -p $(out)/jobs/$*/linux/$$path && \
		cp -RLT $(KDIR)/$$path $(out)/jobs/$*/linux/$$path || exit; \
	done

clean:
	$(Q)rm -rf $(obj) $(out)/job $(out)/jobs

# Copies, so that the rest of a kernel's headers stay off the search path.
$(obj)/include/linux/ksu.h: $(top)/include/uapi/linux/ksu.h
	$(Q)install -D -m 644 $< $@

$(obj)/include/ksu/image/manifest.h: $(top)/include/ksu/image/manifest.h
	$(Q)install -D -m 644 $< $@

$(obj)/%.o: %.c Makefile | $(obj)/include/linux/ksu.h $(obj)/include/ksu/image/manifest.h
	@echo '  CC      $<'
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(obj)/%/lib.a: $$(call objects,$$*)
	$(Q)mkdir -p $(@D)
	$(Q)rm -f $@
	$(Q)$(AR) rcs $@ $^

link = $(Q)$(CC) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(addprefix $(obj)/,$(all_programs) runner/run): %: %.o $$(@D)/lib.a $(obj)/lib/lib.a
	$(link)

$(obj)/%.so.o: CFLAGS += -fPIC
$(obj)/%.so: LDFLAGS += -shared

$(call programs_in,jobs/* joblib/*): %: %.o $(obj)/lib/lib.a
	$(link)

-include $(wildcard $(obj)/*/*.d $(obj)/job*/*/*.d)
