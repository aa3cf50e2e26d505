/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_COMPAT_CONSOLE_H
#define _KSU_COMPAT_CONSOLE_H

#include <linux/console.h>
#include <linux/version.h>
#include <linux/vt_kern.h>

/* The lines that each glyph takes up in a font as KDFONTOP passes it. */
#define KSU_FONT_PITCH 32

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)

#define ksu_vc_unicode_lines(vc)	((vc)->vc_uni_lines)
#define ksu_vc_get_font(vc, font)	((vc)->vc_sw->con_font_get(vc, font, KSU_FONT_PITCH))
#define ksu_vc_set_font(vc, font)	((vc)->vc_sw->con_font_set(vc, font, KSU_FONT_PITCH, 0))

#else

/* A struct uni_screen is nothing but the array of its lines. */
#define ksu_vc_unicode_lines(vc)	((u32 **)(vc)->vc_uni_screen)
#define ksu_vc_get_font(vc, font)	((vc)->vc_sw->con_font_get(vc, font))
#define ksu_vc_set_font(vc, font)	((vc)->vc_sw->con_font_set(vc, font, 0))

#endif

#endif /* _KSU_COMPAT_CONSOLE_H */
