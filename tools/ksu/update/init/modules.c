// SPDX-License-Identifier: GPL-2.0
/* Loads the modules in the initrd. The kernel unpacks them, and checks their signatures. */
#include <errno.h>
#include <fcntl.h>
#include <linux/module.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init/modules.h"
#include "machine/attachment.h"

/* A module that finds no hardware for itself, such as a cipher for other CPUs, is not needed. */
static int load_module(const char *path, const char *options)
{
	int fd __autofd = open(path, O_RDONLY | O_CLOEXEC);
	int flags = ends_with(path, ".ko") ? 0 : MODULE_INIT_COMPRESSED_FILE;

	if (fd >= 0 && !syscall(SYS_finit_module, fd, options, flags))
		return 0;
	return errno == EEXIST || errno == ENODEV ? 0 : -1;
}

void load_modules(void)
{
	int fd = open(MODULE_LIST, O_RDONLY | O_CLOEXEC);
	struct items list = {};
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		give_up("cannot open the list of modules: %m");
	list.len = st.st_size;
	list.data = must(malloc(list.len + 1));
	if (read(fd, list.data, list.len) != st.st_size)
		give_up("cannot read the list of modules: %m");
	close(fd);

	items_for_each(module, list) {
		char *why __autofree = NULL;
		const char *path = module->data, *options = path + strlen(path) + 1;

		if (!load_module(path, options) || module->type != MODULE_REQUIRED)
			continue;
		why = format("cannot load the module %s: %m", basename(path));
		/* Nothing is left after the fallback. A disk or mount that needs it fails later. */
		if (!is_fallback())
			give_up("%s", why);
		log_to_kernel("warning: %s", why);
	}
	items_free(&list);
}
