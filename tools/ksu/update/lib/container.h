/* SPDX-License-Identifier: GPL-2.0 */
/* The service managers that run in containers. */
#ifndef KSU_CONTAINER_H
#define KSU_CONTAINER_H

#include "lib/list.h"

struct pids container_managers(void);
bool container_is_manager(pid_t pid);
int container_connect(int fd, pid_t manager);
int64_t container_clock_offset_us(pid_t manager);

#endif /* KSU_CONTAINER_H */
