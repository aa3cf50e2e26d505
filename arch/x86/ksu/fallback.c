// SPDX-License-Identifier: GPL-2.0
/*
 * The jump back. The old kernel leaves a page table that maps all memory onto
 * itself, and a page of code that needs nothing else. The new one stops the
 * machine as for a crash dump, and runs that code.
 */

#include <linux/io.h>
#include <linux/kexec.h>
#include <linux/pci.h>
#include <asm/apic.h>
#include <asm/cpu.h>
#include <asm/debugreg.h>
#include <asm/desc.h>
#include <asm/nmi.h>
#include <asm/pci-direct.h>
#include <ksu/compat/kexec.h>
#include <ksu/compat/x86.h>
#include <ksu/engine/fallback.h>

#include "fallback.h"

#define BOOT_CPU	0
#define HALF_TABLE	(PAGE_SIZE / 2)

int ksu_arch_prepare_fallback(struct kimage *image, struct ksu_fallback *fallback)
{
	size_t code_size = ksu_fallback_code_end - ksu_fallback_code;
	struct page *code = kimage_alloc_control_pages(image, 0);
	struct page *table = kimage_alloc_control_pages(image, 0);
	struct ksu_fallback_args args = { .head = image->head, .start = image->start };

	if (!code || !table)
		return -ENOMEM;

	memcpy(page_address(code), ksu_fallback_code, code_size);
	memcpy(page_address(code) + code_size, &args, sizeof(args));
	memcpy(page_address(table), ksu_kimage_pgd(image), HALF_TABLE);

	fallback->entry = cpu_to_le64(page_to_phys(code));
	fallback->page_table = cpu_to_le64(page_to_phys(table));
	return 0;
}

/* By port I/O, since the PCI core may hold its locks or not be there yet. */
static void stop_dma(void)
{
	unsigned int id;

	if (!IS_ENABLED(CONFIG_PCI) || !early_pci_allowed())
		return;

	for (id = 0; id <= PCI_DEVID(U8_MAX, U8_MAX); id++) {
		u8 bus = PCI_BUS_NUM(id), slot = PCI_SLOT(id), func = PCI_FUNC(id);
		u16 command = read_pci_config_16(bus, slot, func, PCI_COMMAND);

		if (!PCI_POSSIBLE_ERROR(command) && (command & PCI_COMMAND_MASTER))
			write_pci_config_16(bus, slot, func, PCI_COMMAND,
					    command & ~PCI_COMMAND_MASTER);
	}
}

typedef void (*fallback_code_t)(void);

static const struct ksu_fallback *active_fallback;
static DEFINE_PER_CPU(note_buf_t, spare_notes);

/* Not __noreturn: objtool would then want ksu_arch_fall_back() in its own list of those. */
static void start_fallback(void)
{
	fallback_code_t entry = (fallback_code_t)le64_to_cpu(active_fallback->entry);
	phys_addr_t table = le64_to_cpu(active_fallback->page_table);
	struct pt_regs regs = {};

	/* Until then, the interrupt controllers are as the old kernel left them. */
	if (apic_intr_mode != APIC_PIC)
		ksu_machine_crash_shutdown(&regs, &spare_notes);
	stop_dma();
	hw_breakpoint_disable();
	cet_disable();

	/* This kernel's half of the address space stays, for as long as it runs. */
	memcpy(phys_to_virt(table) + HALF_TABLE, phys_to_virt(read_cr3_pa()) + HALF_TABLE,
	       HALF_TABLE);
	write_cr3(table);
	native_idt_invalidate();
	entry();
}

static unsigned int failed_cpu;

static int start_fallback_nmi(unsigned int type, struct pt_regs *regs)
{
	if (raw_smp_processor_id() != BOOT_CPU)
		return NMI_DONE;
	while (cpu_online(failed_cpu))
		cpu_relax();
	start_fallback();
	return NMI_HANDLED;
}

void ksu_arch_fall_back(const struct ksu_fallback *fallback)
{
	local_irq_disable();
	active_fallback = fallback;
	failed_cpu = raw_smp_processor_id();
	if (failed_cpu == BOOT_CPU) {
		start_fallback();
		return;
	}

	/* A kernel that starts on another CPU can never have the boot CPU. */
	register_nmi_handler(NMI_LOCAL, start_fallback_nmi, NMI_FLAG_FIRST, "ksu");
	apic->send_IPI_mask(cpumask_of(BOOT_CPU), NMI_VECTOR);
	stop_this_cpu(NULL);
}
