// SPDX-License-Identifier: GPL-2.0
/* Checks that this machine can be updated, and looks after the next kernel's memory map. */

#include <linux/cc_platform.h>
#include <linux/mm.h>
#include <asm/e820/api.h>
#include <xen/xen.h>
#include <ksu/engine/arch.h>

#include "machine.h"

const char *ksu_arch_blocker(void)
{
	/* The decompressor would read the image's header as ciphertext. */
	if (cc_platform_has(CC_ATTR_MEM_ENCRYPT))
		return "a machine with encrypted memory (SME, SEV or TDX) cannot be updated";
	if (xen_domain())
		return "a Xen domain cannot be updated";
	return NULL;
}

static bool is_ram(const struct e820_entry *entry)
{
	return entry->type == E820_TYPE_RAM || entry->type == E820_TYPE_RESERVED_KERN;
}

/* The map is sorted, and kexec passes on no more of it than the boot parameters hold. */
unsigned long ksu_arch_next_unlisted_pfn(unsigned long pfn)
{
	u32 i, nr = min_t(u32, e820_table_kexec->nr_entries, E820_MAX_ENTRIES_ZEROPAGE);
	u64 addr = PFN_PHYS(pfn);

	for (i = 0; i < nr; i++) {
		const struct e820_entry *entry = &e820_table_kexec->entries[i];

		if (is_ram(entry) && entry->addr <= addr)
			addr = max(addr, entry->addr + entry->size);
	}
	return PFN_DOWN(addr);
}

/*
 * Some series mark a setup_data entry of an unknown type as reserved in the memory map
 * that kexec passes on. KSU's entry serves only one boot, so the map would grow with
 * every update. This turns such ranges in the region back into RAM.
 */
void __init ksu_e820_forget_setup_data(u64 region_base, u64 region_size)
{
	u32 i;

	for (i = 0; i < e820_table_kexec->nr_entries; i++) {
		struct e820_entry *entry = &e820_table_kexec->entries[i];

		if (is_ram(entry) && entry->addr - region_base < region_size)
			entry->type = E820_TYPE_RAM;
	}
	e820__update_table(e820_table_kexec);
}
