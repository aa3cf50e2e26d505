// SPDX-License-Identifier: GPL-2.0
/* The kernel parameters that cannot change in an update, and those that turn features off. */

#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/moduleparam.h>
#include <linux/string.h>

#include "cmdline.h"
#include "manifest.h"

/* A change to one of these could harm any process, and its saved state would not show that. */
static const char *const fixed_parameters[] = {
	/* These decide which memory there is, and so whether the kept frames are in it. */
	"mem=", "memmap=", "mem_encrypt=", "numa=", "no5lvl",
	/* These name physical memory, which the next kernel would show to root or overwrite. */
	"elfcorehdr=", "initrd=", "initrdmem=", "memory_corruption_check_size=",
	/* A program asks what the CPU can do only once, when it starts. */
	"clearcpuid=", "gather_data_sampling=force", "nofsgsbase", "nofxsr", "nopku", "noxsave",
	"tsx=",
	/* These decide which controllers a cgroup has, and how a System V id is made up. */
	"cgroup_disable=", "systemd.unified_cgroup_hierarchy", "ipcmni_extend",
};

/* Returns the length of the word at @text. As in parse_args(), quoted spaces belong to it. */
static size_t word_length(const char *text)
{
	bool quoted = false;
	size_t len;

	for (len = 0; text[len] && (quoted || !isspace(text[len])); len++)
		quoted ^= text[len] == '"';
	return len;
}

/* Finds the next parameter called @name, and moves @cmdline past it. @value follows @name. */
static bool next_parameter(const char **cmdline, const char *name, struct ksu_bytes *value)
{
	size_t name_len = strlen(name);

	while (*(*cmdline = skip_spaces(*cmdline))) {
		const char *word = *cmdline + (**cmdline == '"'), *rest = word + name_len;

		*cmdline += word_length(*cmdline);
		if (rest > *cmdline || !parameqn(word, name, name_len))
			continue;
		if (rest == *cmdline || rest[-1] == '=' || *rest == '=' || *rest == '"') {
			*value = (struct ksu_bytes){ rest, *cmdline - rest };
			return true;
		}
	}
	return false;
}

static bool same_parameters(const char *ours, const char *theirs, const char *name)
{
	struct ksu_bytes our, their;

	while (next_parameter(&ours, name, &our))
		if (!next_parameter(&theirs, name, &their) || our.len != their.len ||
		    memcmp(our.data, their.data, our.len))
			return false;
	return !next_parameter(&theirs, name, &their);
}

/* Returns a fixed parameter in which the two command lines differ, or NULL. */
const char *ksu_cmdline_forbidden_change(const char *ours, const char *theirs)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(fixed_parameters); i++)
		if (!same_parameters(ours, theirs, fixed_parameters[i]))
			return fixed_parameters[i];
	return NULL;
}

/* Like the kernel's own parsers, this ignores what follows the number. */
static u64 number_of(struct ksu_bytes value)
{
	const char *text = value.data;

	return memparse(text + (*text == '"'), NULL);
}

static void cut(struct ksu_manifest *manifest, const char *feature, u64 value)
{
	struct ksu_manifest_item *item = ksu_manifest_feature(manifest, feature);

	if (item && item->value > value) {
		item->value = value;
		item->cut = true;
	}
}

static void cut_cpus(struct ksu_manifest *manifest, const char *cmdline, const char *name)
{
	struct ksu_bytes value;

	while (next_parameter(&cmdline, name, &value))
		cut(manifest, "cpus", max_t(u64, number_of(value), 1));
}

/* If the parameter occurs several times, the last one counts. */
static bool is_switched_on(const char *cmdline, const char *name)
{
	struct ksu_bytes value;
	bool on = false;

	while (next_parameter(&cmdline, name, &value))
		on = number_of(value);
	return on;
}

static bool value_is(struct ksu_bytes value, const char *text)
{
	return value.len == strlen(text) && !strncasecmp(value.data, text, value.len);
}

/* Once "audit=0" or "audit=off" has been seen, a later "audit=1" does not undo it. */
static bool turns_audit_off(const char *cmdline)
{
	struct ksu_bytes value;

	while (next_parameter(&cmdline, "audit=", &value))
		if (value_is(value, "0") || value_is(value, "off"))
			return true;
	return false;
}

void ksu_cmdline_cut_features(struct ksu_manifest *manifest, const char *cmdline)
{
	cut_cpus(manifest, cmdline, "maxcpus=");
	cut_cpus(manifest, cmdline, "nolapic");
	cut_cpus(manifest, cmdline, "nosmp");
	cut_cpus(manifest, cmdline, "nr_cpus=");
	cut_cpus(manifest, cmdline, "possible_cpus=");
	if (is_switched_on(cmdline, "ipv6.disable="))
		cut(manifest, "ipv6", 0);
	if (turns_audit_off(cmdline))
		cut(manifest, "netlink_audit", 0);
}
