// SPDX-License-Identifier: GPL-2.0
/* What a kernel's command line takes away from that which its manifest offers. */

#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/moduleparam.h>
#include <linux/string.h>

#include "cmdline.h"
#include "manifest.h"

/* These bear on every process, in ways that no look at its state can rule out. */
static const char *const fixed_parameters[] = {
	/* Where the kept frames are. */
	"mem=", "memmap=", "mem_encrypt=", "numa=", "no5lvl",
	/* These name physical memory, which the next kernel would show to root or overwrite. */
	"elfcorehdr=", "initrd=", "initrdmem=", "memory_corruption_check_size=",
	/* A program asks what the CPU can do only once, when it starts. */
	"clearcpuid=", "gather_data_sampling=force", "nofsgsbase", "nofxsr", "nopku", "noxsave",
	"tsx=",
	/* Which controllers a cgroup has, and how a System V id is made up. */
	"cgroup_disable=", "systemd.unified_cgroup_hierarchy", "ipcmni_extend",
};

/* The length of the word at @text. As for the kernel, double quotes bind spaces. */
static size_t word_length(const char *text)
{
	bool quoted = false;
	size_t len;

	for (len = 0; text[len] && (quoted || !isspace(text[len])); len++)
		quoted ^= text[len] == '"';
	return len;
}

/* Finds the next parameter called @name, and moves @cmdline past it. @value is its rest. */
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

/* A parameter that an update cannot add, drop or change, and this one would; or NULL. */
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
	struct ksu_manifest_item *offer = ksu_manifest_feature(manifest, feature);

	if (offer && offer->value > value) {
		offer->value = value;
		offer->cut = true;
	}
}

static void cut_cpus(struct ksu_manifest *manifest, const char *cmdline, const char *name)
{
	struct ksu_bytes value;

	while (next_parameter(&cmdline, name, &value))
		cut(manifest, "cpus", max_t(u64, number_of(value), 1));
}

/* The last one counts. */
static bool is_switched_on(const char *cmdline, const char *name)
{
	struct ksu_bytes value;
	bool on = false;

	while (next_parameter(&cmdline, name, &value))
		on = number_of(value);
	return on;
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
}
