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

static int load_module(const char *path, const char *options)
{
	int flags = ends_with(path, ".ko") ? 0 : MODULE_INIT_COMPRESSED_FILE;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int ret;

	if (fd < 0)
		return -1;
	ret = syscall(SYS_finit_module, fd, options, flags);
	close(fd);
	return ret && errno != EEXIST ? -1 : 0;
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
		const char *path = module->data, *options = path + strlen(path) + 1;

		if (load_module(path, options) && module->type == MODULE_REQUIRED)
			give_up("cannot load the module %s: %m", basename(path));
	}
	items_free(&list);
}
