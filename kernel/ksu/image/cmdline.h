/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_CMDLINE_H
#define _KSU_CMDLINE_H

struct ksu_manifest;

const char *ksu_cmdline_forbidden_change(const char *ours, const char *theirs);
void ksu_cmdline_cut_features(struct ksu_manifest *manifest, const char *cmdline);

#endif /* _KSU_CMDLINE_H */
