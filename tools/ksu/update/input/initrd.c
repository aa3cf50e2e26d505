// SPDX-License-Identifier: GPL-2.0
/* The machine's own initrds, with which it boots. */
#include <string.h>
#include <unistd.h>

#include "input/initrd.h"
#include "lib/bzimage.h"
#include "lib/paths.h"

#define NO_INITRD	RUN_DIR "/booted-without-initrd"

static char *find_initrd_in(const char *dir, const char *version)
{
	static const char *const names[][2] = {
		{ "initrd.img-", "" },
		{ "initramfs-", ".img" },
		{ "initrd-", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *path = format("%s/%s%s%s", dir, names[i][0], version, names[i][1]);

		if (!access(path, F_OK))
			return path;
		free(path);
	}
	return NULL;
}

/* Returns the initrd that matches the file @kernel, or NULL. */
char *find_initrd(const char *kernel, const char *release)
{
	char *dir __autofree = format("%.*s", (int)(basename(kernel) - kernel - 1), kernel);
	const char *dash = strchr(basename(kernel), '-');
	char *found = dash ? find_initrd_in(dir, dash + 1) : NULL;

	return found ?: find_initrd_in(dir, release) ?: find_initrd_in("/boot", release);
}

bool booted_without_initrd(void)
{
	return !access(NO_INITRD, F_OK) || started_without_initrd();
}

/* An update of the whole system starts the next kernel with an initrd of its own. */
void remember_initrd_use(void)
{
	if (started_without_initrd())
		replace_file(NO_INITRD, "");
}
