/* SPDX-License-Identifier: GPL-2.0 */
/* The list of the modules in the initrd, which ksu-init loads in that order. */
#ifndef KSU_INIT_MODULES_H
#define KSU_INIT_MODULES_H

/* Each item is the path of a module, a zero byte, and the module's options. */
#define MODULE_LIST	"/lib/modules/list"

/* An optional module is one of several that could do a job, and may not suit this machine. */
enum module_need { MODULE_OPTIONAL, MODULE_REQUIRED };

void load_modules(void);

#endif /* KSU_INIT_MODULES_H */
