// SPDX-License-Identifier: GPL-2.0
/* Unix sockets whose names have changed since they were bound, on a disk and on tmpfs. */
#include <sys/stat.h>

#include "sockets.h"

/* Each of these changes the name "dir/old", and returns the one that then leads to the socket. */

static const char *renamed(void)
{
	ASSERT_OK(rename("dir/old", "new"));
	return "new";
}

static const char *linked(void)
{
	ASSERT_OK(link("dir/old", "new"));
	return "new";
}

static const char *unlinked(void)
{
	ASSERT_OK(unlink("dir/old"));
	return NULL;
}

static const char *linked_and_unlinked(void)
{
	linked();
	unlinked();
	return "new";
}

static const char *linked_out_of_a_removed_directory(void)
{
	linked_and_unlinked();
	ASSERT_OK(rmdir("dir"));
	return "new";
}

static const char *in_a_renamed_directory(void)
{
	ASSERT_OK(rename("dir", "moved"));
	return "moved/old";
}

static void enter(bool tmpfs)
{
	char *dir = tmpfs ? ksu_format("/run/unix-names-%d", getpid()) : "disk";

	ASSERT_OK(mkdir(dir, 0755));
	ASSERT_OK(chdir(dir));
	ASSERT_OK(mkdir("dir", 0755));
}

static void assert_named(int fd, const char *text)
{
	struct name name = { .len = sizeof(name.addr) };

	ASSERT_OK(getsockname(fd, (void *)&name.addr, &name.len));
	ASSERT_STREQ(name.addr.sun_path, text);
}

static void assert_reached(int listener, const char *name)
{
	say(dial(SOCK_STREAM, name), "hello");
	hear(ASSERT_OK(accept(listener, NULL, NULL)), "hello");
}

static void serve(const char *(*change)(void))
{
	int listener = bound(SOCK_STREAM, "dir/old"), early = dial(SOCK_STREAM, "dir/old");
	const char *name = change();

	ksu_post("changed");
	ksu_await("updated");
	assert_named(listener, "dir/old");
	say(early, "early");
	hear(ASSERT_OK(accept(listener, NULL, NULL)), "early");
	if (name)
		assert_reached(listener, name);
	ASSERT_EQ(access("dir/old", F_OK) == 0, change == linked);
}

struct row {
	const char *name;
	const char *(*change)(void);
};

static void carry_row(bool tmpfs)
{
	const struct row *row = ksu_row;
	pid_t server = CHILD(enter(tmpfs); serve(row->change));

	ksu_await("changed");
	ksu_update();
	ksu_update();
	ksu_post("updated");
	ksu_join(server);
}

static void carry_on_disk(void)
{
	carry_row(false);
}

static void carry_on_tmpfs(void)
{
	carry_row(true);
}

#define ROW(change) { #change, change }

static void __attribute__((constructor)) add_rows(void)
{
	static const struct row rows[] = {
		ROW(renamed), ROW(linked), ROW(unlinked), ROW(linked_and_unlinked),
		ROW(linked_out_of_a_removed_directory), ROW(in_a_renamed_directory),
	};

	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		ksu_add_case(ksu_format("%s.disk", row->name), KSU_CASE_CARRY, carry_on_disk, row);
		ksu_add_case(ksu_format("%s.tmpfs", row->name), KSU_CASE_CARRY, carry_on_tmpfs,
			     row);
	}
}

static void carry_replaced(bool tmpfs)
{
	int old, client, new;

	enter(tmpfs);
	old = bound(SOCK_DGRAM, "dir/old");
	client = dial(SOCK_DGRAM, "dir/old");
	new = bound(SOCK_STREAM, "dir/next");
	ASSERT_OK(rename("dir/next", "dir/old"));
	ksu_update();
	ksu_update();
	assert_named(old, "dir/old");
	assert_named(new, "dir/next");
	say(client, "still");
	hear(old, "still");
	assert_reached(new, "dir/old");
}

TEST_CARRY(replaced_on_disk)
{
	carry_replaced(false);
}

TEST_CARRY(replaced_on_tmpfs)
{
	carry_replaced(true);
}

TEST_CARRY(bound_in_a_chroot)
{
	int listener = ASSERT_OK(socket(AF_UNIX, SOCK_STREAM, 0));
	struct name name = name_of("/old");

	enter(false);
	ksu_join(CHILD(ASSERT_OK(chroot("dir"));
		       ASSERT_OK(bind(listener, (void *)&name.addr, name.len))));
	ASSERT_OK(listen(listener, 1));
	ksu_update();
	assert_named(listener, "/old");
	assert_reached(listener, "dir/old");
}
