// SPDX-License-Identifier: GPL-2.0
/*
 * Starts the fallback kernel.
 *
 * The old kernel leaves behind an identity-mapped page table, and a page of code that
 * depends on nothing else. If the new kernel fails, it stops the machine as it would
 * for a crash dump, and runs that code.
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

/* Uses port I/O, because the PCI core may hold its locks or may not be initialized yet. */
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

/*
 * These are static because the NMI handler takes no argument, and because a kernel may
 * fall back at any time from early boot on. ksu_arch_fall_back() sets them before it
 * sends the NMI.
 */
static const struct ksu_fallback *active_fallback;
static unsigned int failed_cpu;

static DEFINE_PER_CPU(note_buf_t, spare_notes);

/*
 * This is not marked __noreturn, because ksu_arch_fall_back() would then have to be
 * added to objtool's list of functions that do not return.
 */
static void start_fallback(void)
{
	fallback_code_t entry = (fallback_code_t)le64_to_cpu(active_fallback->entry);
	phys_addr_t table = le64_to_cpu(active_fallback->page_table);
	struct pt_regs regs = {};

	/* Until a mode is chosen, the interrupt controllers are as the old kernel left them. */
	if (apic_intr_mode != APIC_PIC)
		ksu_machine_crash_shutdown(&regs, &spare_notes);
	stop_dma();
	hw_breakpoint_disable();
	cet_disable();

	/* Keep the kernel's half of the address space mapped, as this code runs in it. */
	memcpy(phys_to_virt(table) + HALF_TABLE, phys_to_virt(read_cr3_pa()) + HALF_TABLE,
	       HALF_TABLE);
	write_cr3(table);
	native_idt_invalidate();
	entry();
}

/* Starts the fallback on the boot CPU, once the CPU that failed has gone offline. */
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

	/* A kernel that starts on another CPU could never bring up the boot CPU. */
	register_nmi_handler(NMI_LOCAL, start_fallback_nmi, NMI_FLAG_FIRST, "ksu");
	apic->send_IPI_mask(cpumask_of(BOOT_CPU), NMI_VECTOR);
	stop_this_cpu(NULL);
}
