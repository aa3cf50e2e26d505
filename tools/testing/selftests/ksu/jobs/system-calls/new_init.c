// SPDX-License-Identifier: GPL-2.0
/* The whole boot of the next kernel: an init that sets up the network, and starts the loader. */
#include "harness.h"

static void set_host_name(void)
{
	char *name = ksu_read_file("/etc/hostname");

	ASSERT_OK(sethostname(name, strcspn(name, "\n")));
}

static void store_attachment(void)
{
	long len = ASSERT_OK(is_state_present(NULL, 0, KSU_STATE_ATTACHMENT));
	int fd = ASSERT_OK(creat("/srv/job/attachment", 0600));
	void *bytes = malloc(len + 1);

	ASSERT_EQ(is_state_present(bytes, len + 1, KSU_STATE_ATTACHMENT), len);
	ASSERT_EQ(write(fd, bytes, len), len);
	ASSERT_OK(close(fd));
}

int main(void)
{
	ASSERT_OK(setenv("PATH", "/usr/sbin:/usr/bin", 1));
	ASSERT_EQ(system("ip link set lo up && ip -batch /etc/ksu-vm/network"), 0);
	set_host_name();
	store_attachment();
	/* The kernel passes on the parameters that it does not know. */
	if (getenv("delete"))
		ASSERT_OK(unlink(getenv("delete")));

	/* Init cannot be the loader, nor be replaced while it has other children. */
	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), EPERM);
	ASSERT_EQ(system("/srv/job/saver refused-load & wait $!"), 0);

	if (!ASSERT_OK(fork())) {
		ASSERT_OK(load_saved_state(NULL, 0, 0));
		return 0;
	}
	ksu_idle();
}
