// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the socket options that are ints. They are restored through
 * setsockopt(), which checks each value and has the side effects that go with it.
 */
#include <linux/net.h>
#include <net/sock.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/socket.h>

static void add_option(struct ksu_save *s, struct ksu_options *options, int level, int name,
		       int value)
{
	if (options->count == ARRAY_SIZE(options->list)) {
		ksu_refuse(s, "a socket with more than %d options cannot be carried",
			   KSU_MAX_OPTIONS);
		return;
	}
	options->list[options->count++] = (struct ksu_option) {
		.level = cpu_to_le16(level),
		.name = cpu_to_le16(name),
		.value = cpu_to_le32(value),
	};
}

void ksu_options_save(struct ksu_save *s, struct ksu_options *options, struct sock *sk,
		      const struct ksu_option_set *set)
{
	for (unsigned int i = 0; i < set->nr_types; i++) {
		const struct ksu_option_type *type = &set->types[i];
		int value;

		if (set->get(sk, type->name, &value) || value == type->initial)
			continue;
		if (!type->feature || ksu_need(s, type->feature))
			add_option(s, options, set->level, type->name, value);
	}
}

static bool set_has(const struct ksu_option_set *set, int level, int name)
{
	for (unsigned int i = 0; set->level == level && i < set->nr_types; i++)
		if (set->types[i].name == name)
			return true;
	return false;
}

static bool is_carried(const struct ksu_option_set *const *sets, int level, int name)
{
	for (; sets && *sets; sets++)
		if (set_has(*sets, level, name))
			return true;
	return set_has(&ksu_socket_options, level, name);
}

static int set_option(struct socket *sock, int level, int name, int value)
{
	sockptr_t from = KERNEL_SOCKPTR(&value);

	if (level == SOL_SOCKET)
		return sock_setsockopt(sock, level, name, from, sizeof(value));
	return sock->ops->setsockopt(sock, level, name, from, sizeof(value));
}

int ksu_options_restore(struct ksu_restore *r, struct socket *sock, struct ksu_bytes options,
			const struct ksu_option_set *const *sets)
{
	const struct ksu_option *list = options.data;

	for (size_t i = 0; i < options.len / sizeof(*list); i++) {
		int level = le16_to_cpu(list[i].level), name = le16_to_cpu(list[i].name);
		int err = -ENOPROTOOPT;

		if (is_carried(sets, level, name))
			err = set_option(sock, level, name, le32_to_cpu(list[i].value));
		if (err)
			return ksu_restore_fail(r, err, "cannot set socket option %d of level %d",
						name, level);
	}
	return 0;
}
