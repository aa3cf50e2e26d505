# SPDX-License-Identifier: GPL-2.0
# Everything is built in a cache outside the checkout: see Documentation/ksu/developer/building.rst.

# The words of T and F reach the recipes as they are, unread by make or the shell.
override T := $(value T)
override F := $(value F)
export T F SERIES FROM TO TIME LSMOD REVISION UPDATES SEED SUITE TRIES
KSU_MAKE := set -f; exec tools/ksu/ksu-make
PLAIN := bench-network deb demo fuzz kernels patch recording soak test-all test-data tree

.PHONY: help $(PLAIN) bench test test-deb lint objects python
.NOTPARALLEL:

help:
	@echo 'make demo             replace the kernel under a whole live system, in QEMU'
	@echo 'make deb              build the Debian packages: ksu, and a kernel with KSU'
	@echo 'make recording        record an update from an ssh login, for the README'
	@echo 'make test [T=a,b]     run the usual tests in QEMU, or these areas, programs and jobs'
	@echo 'make test-all         run what is left of all tests, between all series and on debug'
	@echo 'make test-deb         update servers with Debian 12 and 13, from the packages'
	@echo 'make test-data        add to the images and the list of tags that the tests keep'
	@echo 'make soak [UPDATES=n] make 100 updates under load, with aborts and fallbacks'
	@echo 'make fuzz [TIME=s]    fuzz the reader of images, by default for 20 minutes'
	@echo 'make bench [T=a,b]    measure the pause against a reboot, a plain kexec and CRIU'
	@echo 'make bench-network    measure how connections wake, and their throughput'
	@echo 'make lint [F="a b"]   check all files, or these files and directories'
	@echo 'make patch            write one patch for a pristine kernel tree'
	@echo 'make objects [F=...]  only compile the kernel, or these files and directories'
	@echo 'make kernels          build the two kernels of the guest'
	@echo 'make tree             print where the kernel tree with KSU is'

$(PLAIN): python
	@$(KSU_MAKE) $@

bench test test-deb: python
	@$(KSU_MAKE) $@ -- $$T

lint objects: python
	@$(KSU_MAKE) $@ -- $$F

# ksu-make installs everything else that is missing.
python:
	@test -x /usr/bin/python3 -a -e /usr/bin/pydoc3 || \
		$$(test "$$(id -u)" = 0 || echo sudo) env DEBIAN_FRONTEND=noninteractive \
		sh -c 'apt-get update; apt-get install --yes --no-install-recommends python3'
