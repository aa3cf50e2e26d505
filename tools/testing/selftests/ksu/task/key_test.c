// SPDX-License-Identifier: GPL-2.0
/* Keyrings and their keys. */
#include <linux/keyctl.h>
#include <sched.h>
#include <sys/prctl.h>

#include "task.h"

#define keyctl(...) syscall(SYS_keyctl, __VA_ARGS__)

static long add_key(const char *type, const char *name, const char *payload, long keyring)
{
	return ASSERT_OK(syscall(SYS_add_key, type, name, payload, payload ? strlen(payload) : 0,
				 keyring));
}

/* The answer to KEYCTL_READ or KEYCTL_DESCRIBE. */
static char *ask(int operation, long key)
{
	char text[256] = "";

	ASSERT_OK(keyctl(operation, key, text, sizeof(text) - 1));
	return strdup(text);
}

static long new_session(void)
{
	return ASSERT_OK(keyctl(KEYCTL_JOIN_SESSION_KEYRING, NULL));
}

TEST_CARRY(keys_keep_serial_and_payload)
{
	long session = new_session(), inner = add_key("keyring", "inner", NULL, session);
	long key = add_key("user", "token", "secret", inner);
	long revoked = add_key("user", "old", "gone", session);
	char *description;

	ASSERT_OK(keyctl(KEYCTL_CHOWN, key, 1234, 5678));
	ASSERT_OK(keyctl(KEYCTL_SETPERM, key, 0x3f030100));
	ASSERT_OK(keyctl(KEYCTL_REVOKE, revoked));
	description = ask(KEYCTL_DESCRIBE, key);
	ksu_update();
	ksu_update();

	ASSERT_EQ(keyctl(KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0), session);
	ASSERT_EQ(keyctl(KEYCTL_SEARCH, session, "user", "token", 0), key);
	ASSERT_STREQ(ask(KEYCTL_READ, key), "secret");
	ASSERT_STREQ(ask(KEYCTL_DESCRIBE, key), description);
	/* Or the kernel has collected it by now. */
	ASSERT_EQ(keyctl(KEYCTL_READ, revoked, NULL, 0), -1);
}

TEST_CARRY(session_keyring_stays_shared)
{
	long session = new_session();
	pid_t child = CHILD(member_hold(0);
			    add_key("user", "gift", "hello", KEY_SPEC_SESSION_KEYRING));

	update_with(1);
	ksu_join(child);
	ASSERT_STREQ(ask(KEYCTL_READ, keyctl(KEYCTL_SEARCH, session, "user", "gift", 0)), "hello");
}

static void *hold_thread_key(void *unused)
{
	long key = add_key("user", "mine", "thread", KEY_SPEC_THREAD_KEYRING);

	member_hold(0);
	ASSERT_EQ(keyctl(KEYCTL_SEARCH, KEY_SPEC_THREAD_KEYRING, "user", "mine", 0), key);
	return NULL;
}

TEST_CARRY(process_and_thread_keyrings)
{
	long key = add_key("user", "ours", "process", KEY_SPEC_PROCESS_KEYRING);
	pthread_t thread = ksu_thread(hold_thread_key, NULL, NULL);

	update_with(1);
	ASSERT_EQ(keyctl(KEYCTL_SEARCH, KEY_SPEC_PROCESS_KEYRING, "user", "ours", 0), key);
	ASSERT_ERRNO(keyctl(KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 0), ENOKEY);
	ksu_thread_join(thread);
}

/* No credential points at this keyring: the kernel finds it by the user's id. */
TEST_CARRY(user_keyring)
{
	ASSERT_OK(setuid(4322));
	ASSERT_OK(keyctl(KEYCTL_LINK, KEY_SPEC_USER_KEYRING, new_session()));
	add_key("user", "ticket", "user", KEY_SPEC_USER_KEYRING);
	ksu_update();
	ASSERT_STREQ(ask(KEYCTL_READ, keyctl(KEYCTL_SEARCH, KEY_SPEC_USER_KEYRING, "user", "ticket", 0)),
		     "user");
}

/* As in a service, the session does not lead to it. */
TEST_CARRY(user_keyring_that_nothing_links_to)
{
	long key, keyring;

	ASSERT_OK(setuid(4323));
	new_session();
	key = add_key("user", "ticket", "alone", KEY_SPEC_USER_KEYRING);
	keyring = keyctl(KEYCTL_GET_KEYRING_ID, KEY_SPEC_USER_KEYRING, 0);
	ksu_update();

	ASSERT_EQ(keyctl(KEYCTL_GET_KEYRING_ID, KEY_SPEC_USER_KEYRING, 0), keyring);
	ASSERT_OK(keyctl(KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING));
	ASSERT_STREQ(ask(KEYCTL_READ, key), "alone");
}

static void carry_persistent_keyring(void)
{
	long keyring = ASSERT_OK(keyctl(KEYCTL_GET_PERSISTENT, -1, new_session()));
	long key = add_key("user", "ticket", "lasting", keyring);

	new_session();
	ksu_update();
	ASSERT_EQ(keyctl(KEYCTL_GET_PERSISTENT, -1, KEY_SPEC_SESSION_KEYRING), keyring);
	ASSERT_STREQ(ask(KEYCTL_READ, key), "lasting");
}

TEST_CARRY(persistent_keyring)
{
	ksu_require("persistent_keyrings");
	ASSERT_OK(setuid(4324));
	carry_persistent_keyring();
}

TEST_CARRY(persistent_keyring_of_a_user_namespace)
{
	ksu_require("persistent_keyrings");
	ASSERT_OK(setuid(4325));
	ASSERT_OK(prctl(PR_SET_DUMPABLE, 1));
	ASSERT_OK(unshare(CLONE_NEWUSER));
	ksu_write_file("/proc/self/uid_map", "7 4325 1");
	carry_persistent_keyring();
}

TEST_CARRY(keys_beyond_the_default_quota)
{
	static char payload[30000];
	long key;

	ksu_write_file("/proc/sys/kernel/keys/maxbytes", "100000");
	ASSERT_OK(setuid(4326));
	ksu_fill(payload, sizeof(payload), 1);
	key = ASSERT_OK(syscall(SYS_add_key, "user", "large", payload, sizeof(payload),
				new_session()));
	ksu_update();

	ASSERT_STREQ(ksu_read_file("/proc/sys/kernel/keys/maxbytes"), "20000\n");
	memset(payload, 0, sizeof(payload));
	ASSERT_EQ(keyctl(KEYCTL_READ, key, payload, sizeof(payload)), sizeof(payload));
	ksu_verify(payload, sizeof(payload), 1);
}

TEST_ALONE(logon_key_in_a_user_keyring_is_refused)
{
	long key = add_key("logon", "disk:key", "secret", KEY_SPEC_USER_KEYRING);
	pid_t child = CHILD(new_session(); ksu_post("apart"); ksu_idle());
	struct ksu_blocker blocker;
	long count;

	ksu_await("apart");
	count = ksu_check(&child, 1, &blocker, 1);
	ASSERT_OK(keyctl(KEYCTL_UNLINK, key, KEY_SPEC_USER_KEYRING));
	ASSERT_EQ(count, 1);
	ASSERT_CONTAINS(blocker.reason, "of type logon, cannot be carried (user 0, \"disk:key\")");
}

TEST(logon_key_is_refused)
{
	pid_t child = CHILD(add_key("logon", "disk:key", "secret", new_session());
			    ksu_post("added");
			    ksu_idle());

	ksu_await("added");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "logon");
}
