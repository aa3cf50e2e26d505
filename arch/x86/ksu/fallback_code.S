/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Moves the fallback kernel into place, over the kernel that has failed, and starts
 * its purgatory. A copy of this code runs at its physical address, with interrupts
 * off. It uses no stack, and no other memory of the failed kernel.
 */

#include <linux/kexec.h>
#include <linux/linkage.h>
#include <asm/page_types.h>
#include <asm/processor-flags.h>

#define ARG_HEAD	.Largs(%rip)
#define ARG_START	.Largs + 8(%rip)

	.section .rodata, "a"
	.code64
	.balign	8
SYM_DATA_START(ksu_fallback_code)
	/* Clear all of CR4 but the paging mode. That also flushes the global TLB entries. */
	movq	%cr4, %rax
	andl	$(X86_CR4_PAE | X86_CR4_LA57), %eax
	movq	%rax, %cr4
	cld

	/* %rax is an entry of kexec's list, %rbx points to the next, %rdi is the destination. */
	movq	ARG_HEAD, %rax
.Lentry:
	movq	%rax, %rsi
	andq	$PAGE_MASK, %rsi
	testb	$IND_DESTINATION, %al
	cmovnz	%rsi, %rdi
	testb	$IND_INDIRECTION, %al
	cmovnz	%rsi, %rbx
	testb	$IND_SOURCE, %al
	jz	.Lnext
	movl	$(PAGE_SIZE / 8), %ecx
	rep movsq
.Lnext:
	movq	(%rbx), %rax
	addq	$8, %rbx
	testb	$IND_DONE, %al
	jz	.Lentry

	/* Writing CR3 serializes the CPU, which is required before it runs modified code. */
	movq	%cr3, %rax
	movq	%rax, %cr3
	jmp	*ARG_START

	.balign	8
.Largs:
SYM_DATA_END_LABEL(ksu_fallback_code, SYM_L_GLOBAL, ksu_fallback_code_end)
