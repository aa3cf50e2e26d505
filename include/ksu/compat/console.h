/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how virtual consoles differ between kernels. */
#ifndef _KSU_COMPAT_CONSOLE_H
#define _KSU_COMPAT_CONSOLE_H

#include <linux/console.h>
#include <linux/vt_kern.h>

/* Older kernels wrap the array of lines in a struct uni_screen, which has no other member. */
#ifdef CONFIG_KSU_HAS_VC_UNI_LINES
#define ksu_vc_unicode_lines(vc)	((vc)->vc_uni_lines)
#else
#define ksu_vc_unicode_lines(vc)	((u32 **)(vc)->vc_uni_screen)
#endif

/* The number of rows that each glyph takes up in a font as KDFONTOP passes it. */
#define KSU_FONT_PITCH 32

/* In older kernels, console drivers assume that pitch and take no argument for it. */
#ifdef CONFIG_KSU_HAS_FONT_VPITCH
#define ksu_vc_get_font(vc, font)	((vc)->vc_sw->con_font_get(vc, font, KSU_FONT_PITCH))
#define ksu_vc_set_font(vc, font)	((vc)->vc_sw->con_font_set(vc, font, KSU_FONT_PITCH, 0))
#else
#define ksu_vc_get_font(vc, font)	((vc)->vc_sw->con_font_get(vc, font))
#define ksu_vc_set_font(vc, font)	((vc)->vc_sw->con_font_set(vc, font, 0))
#endif

#endif /* _KSU_COMPAT_CONSOLE_H */
