/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state of the machine that belongs to no process, such as links, the firewall and
 * sysctls. User space carries it through the kernel's stable interfaces, in parts. Each
 * part has one file, with its check, save and replay side by side.
 *
 * A part is saved once in the check, and again by the saver in the pause. Every other
 * process is parked then, so a part must not start a program, have a module loaded, or
 * use D-Bus, NSS, the journal or an automount.
 *
 * The loader replays the parts in the next kernel. By then all mounts are back, but the
 * files on tmpfs and the cgroups are not. No other process runs, and the kernel drops all
 * IP packets that arrive. Modules load on demand.
 *
 * Some parts belong to a network namespace. They are saved and replayed once in each, and
 * each step is taken in all namespaces before the next begins.
 */
#ifndef KSU_MACHINE_H
#define KSU_MACHINE_H

#include "machine/namespaces.h"

/* The steps of a replay, in their order. The parts have no order within a step. */
enum replay_step {
	/* Settings that a module heeds only as it loads. */
	STEP_BEFORE_MODULES,
	STEP_MODULES,
	STEP_SECURITY,
	/* Links are created and named, and stay down. */
	STEP_LINKS,
	STEP_SYSCTLS,
	STEP_FIREWALL,
	STEP_CONNTRACK,
	/* Links come up, and get their addresses. */
	STEP_ADDRESSES,
	STEP_ROUTES,
	STEP_SETTINGS,
	/* Switches that cannot be turned back, and could hinder the other steps. */
	STEP_ONE_WAY,
	/* The state is read again, and compared with what was saved. */
	STEP_VERIFY,
	/* The links go down in each namespace that lacks an essential part. */
	STEP_CUT_OFF,
	NR_REPLAY_STEPS,
};

/**
 * struct machine_save - one reading of the machine's state
 * @next_release: The release of the next kernel.
 * @next_cmdline: Its command line.
 * @paused: This is the reading that is carried. Slow checks can be left to the other.
 * @namespaces: All network namespaces.
 * @ns: The one that is being saved, which is the caller's.
 * @items: What the part in hand has saved so far.
 * @blockers: A text item for each reason to refuse the update. Its type is &net_ns.inode.
 */
struct machine_save {
	const char *next_release;
	const char *next_cmdline;
	bool paused;
	const struct namespaces *namespaces;
	const struct net_ns *ns;
	struct items items;
	struct items blockers;
};

/**
 * struct machine_replay - one replay of the machine's state
 * @rehearsal: This is the old kernel, in network namespaces that will be thrown away.
 *	Nothing outside of those may be changed.
 * @saved_us: When the state was read, in CLOCK_MONOTONIC, which runs on through an update.
 * @attachment: The items of all parts.
 * @namespaces: All network namespaces.
 * @ns: The one that is being replayed, which is the caller's.
 * @notes: What the part in hand keeps from one step to the next, in that namespace.
 * @error: Why the step in hand has failed.
 * @failed_in: Where it has failed.
 */
struct machine_replay {
	bool rehearsal;
	int64_t saved_us;
	struct items attachment;
	struct namespaces namespaces;
	struct net_ns *ns;
	struct items *notes;
	char *error;
	const struct net_ns *failed_in;
};

typedef int (*replay_t)(struct machine_replay *r, struct items items);

/**
 * struct part - one part of the machine's state
 * @name: A noun that fits "cannot restore ...", such as "the routes".
 * @per_namespace: It belongs to a network namespace. So the check can try its replay.
 * @joins_namespaces: Its state in one depends on that in others. So each step runs only once,
 *	in the initial namespace, and sees to them all.
 * @essential: No process may run without it. If the fallback cannot replay an essential
 *	part, the machine reboots, or a namespace other than the initial one is cut off. Any
 *	other part is then reported as lost.
 * @prepare: Runs before each save, while the machine still runs, and only in the initial
 *	namespace. It may load the modules that the save needs. It is optional.
 * @save: Adds to &machine_save.items, and refuses all state that it cannot carry.
 * @replay: For each step that the part has, takes those items. Returns 0, or -1 from
 *	replay_fail().
 */
struct part {
	const char *name;
	bool per_namespace;
	bool joins_namespaces;
	bool essential;
	void (*prepare)(struct machine_save *s);
	void (*save)(struct machine_save *s);
	replay_t replay[NR_REPLAY_STEPS];
};

#define register_part(var) \
	static const struct part *const var##_entry __attr(used) __attr(section("ksu_parts")) = &var

/* Returns whether the next kernel is of a @series such as "6.1". */
bool next_is_series(const struct machine_save *s, const char *series);
/* The linker defines these, around the entries of register_part(). */
extern const struct part *const __start_ksu_parts[], *const __stop_ksu_parts[];

/* Blocks the update. The reason is a sentence that names the object, without its full stop. */
__printf(2, 3) void machine_refuse(struct machine_save *s, const char *fmt, ...);
/* Says why the step fails, unless that is known already. Returns -1. */
__printf(2, 3) int replay_fail(struct machine_replay *r, const char *fmt, ...);
/* Reports state that the machine has to run on without. The update then exits with 5. */
__printf(2, 3) void replay_lose(struct machine_replay *r, const char *fmt, ...);
/* Reports something that is no loss, as a warning in the update's record. */
__printf(2, 3) void replay_warn(struct machine_replay *r, const char *fmt, ...);
/* Moves the replay to @ns. */
void replay_enter(struct machine_replay *r, struct net_ns *ns);

/* The rest is for the saver and the loader. */
void machine_prepare(struct machine_save *s);
struct items machine_save(struct machine_save *s);
void machine_rehearse(struct machine_save *s, struct items attachment);
void machine_replay(struct items attachment);

#endif /* KSU_MACHINE_H */
