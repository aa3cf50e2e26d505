// SPDX-License-Identifier: GPL-2.0
/* The audit rules, status and features. The daemon's registration comes with its socket. */
#include <errno.h>
#include <libgen.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine/netlink.h"
#include "machine/settings/knobs.h"

/* A DIRECTORY is one in memory that a rule needs. The restore takes it over, and fills it. */
enum { STATUS, FEATURES, RULE, DIRECTORY };

/* The kernel sends the reply from a thread, so that an acknowledgment could overtake it. */
static int get(struct netlink *nl, uint16_t type, void *reply, size_t size)
{
	struct nlmsghdr *message = netlink_begin(nl, type, 0, 0);

	if (mnl_socket_sendto(nl->socket, message, message->nlmsg_len) < 0 ||
	    mnl_socket_recvfrom(nl->socket, message, NETLINK_MESSAGE_MAX) < 0)
		return -1;
	if (message->nlmsg_type == NLMSG_ERROR) {
		errno = -((struct nlmsgerr *)mnl_nlmsg_get_payload(message))->error;
		return -1;
	}
	size = MIN(size, mnl_nlmsg_get_payload_len(message));
	memcpy(reply, mnl_nlmsg_get_payload(message), size);
	return 0;
}

static int set(struct netlink *nl, uint16_t type, const void *data, size_t size)
{
	memcpy(mnl_nlmsg_get_payload(netlink_begin(nl, type, 0, size)), data, size);
	return netlink_call(nl, NULL, 0);
}

static bool is_text(uint32_t field)
{
	switch (field) {
	case AUDIT_SUBJ_USER ... AUDIT_SUBJ_CLR:
	case AUDIT_OBJ_USER ... AUDIT_OBJ_LEV_HIGH:
	case AUDIT_WATCH:
	case AUDIT_DIR:
	case AUDIT_EXE:
	case AUDIT_FILTERKEY:
		return true;
	}
	return false;
}

/* Saves the directories on the way to @dir that are in memory. Returns false if that fails. */
static bool save_directories(struct machine_save *s, const char *dir)
{
	for (const char *end = dir; *end;) {
		char *path __autofree = NULL, *real __autofree = NULL;
		struct stat st;

		end = strchrnul(end + 1, '/');
		path = must(strndup(dir, end - dir));
		if (lstat(path, &st) || (!S_ISDIR(st.st_mode) && is_in_memory(path)))
			return false;
		real = realpath(path, NULL);
		if (!real || (S_ISLNK(st.st_mode) && !save_directories(s, real)))
			return false;
		if (is_in_memory(real))
			items_add_text(&s->items, DIRECTORY, real);
	}
	return true;
}

/*
 * A watch needs only the directory above its file, and takes the inode number as the file
 * appears. Of the files in memory, only a regular one has its old number by then.
 */
static void check_path(struct machine_save *s, uint32_t field, const char *path)
{
	char *copy __autofree = format("%s", path);
	struct stat st;

	if (!save_directories(s, field == AUDIT_DIR ? path : dirname(copy)))
		machine_refuse(s, "the audit rule for %s cannot be carried, because that path is gone or follows a link on tmpfs. Delete the rule",
			       path);
	else if (field != AUDIT_DIR && is_in_memory(path) && !lstat(path, &st) &&
		 !S_ISREG(st.st_mode))
		machine_refuse(s, "the audit rule for %s cannot be carried, because that is on tmpfs and no regular file. Delete the rule",
			       path);
}

static void save_rule(struct machine_save *s, const struct nlmsghdr *message)
{
	const struct audit_rule_data *rule = mnl_nlmsg_get_payload(message);
	const char *next = rule->buf;

	for (uint32_t i = 0; i < rule->field_count; i++) {
		char *text __autofree = NULL;
		uint32_t field = rule->fields[i];

		if (!is_text(field))
			continue;
		text = must(strndup(next, rule->values[i]));
		next += rule->values[i];
		if (field == AUDIT_WATCH || field == AUDIT_DIR || field == AUDIT_EXE)
			check_path(s, field, text);
	}
	items_add(&s->items, RULE, rule, sizeof(*rule) + rule->buflen);
}

static int read_audit(struct machine_save *s, struct netlink *nl)
{
	struct items rules __autoitems = {};
	struct audit_features features = {};
	struct audit_status status = {};

	if (netlink_open(nl, NETLINK_AUDIT))
		return errno == EPROTONOSUPPORT ? 0 : -1;
	if (get(nl, AUDIT_GET, &status, sizeof(status)) ||
	    get(nl, AUDIT_GET_FEATURE, &features, sizeof(features)))
		return -1;
	netlink_begin(nl, AUDIT_LIST_RULES, 0, 0);
	if (netlink_dump(nl, &rules, 0))
		return -1;
	items_add(&s->items, STATUS, &status, sizeof(status));
	items_add(&s->items, FEATURES, &features, sizeof(features));
	items_for_each(rule, rules)
		save_rule(s, message_of(rule));
	return 0;
}

static void save_audit(struct machine_save *s)
{
	struct netlink nl __autoclose = {};

	if (read_audit(s, &nl))
		machine_refuse(s, "cannot read the audit rules: %m");
}

static int replay_rules(struct machine_replay *r, struct netlink *nl, struct items items)
{
	unsigned int nr = 0;

	items_for_each(item, items) {
		if (item->type == DIRECTORY)
			mkdir(item->data, 0700);
		nr += item->type == RULE;
		if (item->type == RULE && set(nl, AUDIT_ADD_RULE, item->data, item->len) &&
		    fail_or_lose(r, "the kernel rejects audit rule %u: %s", nr, nl->complaint))
			return -1;
	}
	return 0;
}

/* Auditing is turned on last, because that may lock the rest. */
static int replay_status(struct machine_replay *r, struct netlink *nl, struct items items)
{
	struct audit_features features;
	struct audit_status status;

	memcpy(&features, items_find(items, FEATURES)->data, sizeof(features));
	memcpy(&status, items_find(items, STATUS)->data, sizeof(status));
	features.mask = features.features | features.lock;
	status.mask = AUDIT_STATUS_FAILURE | AUDIT_STATUS_RATE_LIMIT |
		      AUDIT_STATUS_BACKLOG_WAIT_TIME;
	if (!is_overridden(r, "audit/backlog_limit"))
		status.mask |= AUDIT_STATUS_BACKLOG_LIMIT;
	if (set(nl, AUDIT_SET_FEATURE, &features, sizeof(features)) ||
	    set(nl, AUDIT_SET, &status, sizeof(status)))
		return -1;
	if (!status.enabled && is_overridden(r, "audit/enabled"))
		return 0;
	status.mask = AUDIT_STATUS_ENABLED;
	return set(nl, AUDIT_SET, &status, sizeof(status));
}

static int replay_audit(struct machine_replay *r, struct items items)
{
	const struct item *status = items_find(items, STATUS);
	struct netlink nl __autoclose = {};

	if (!status)
		return 0;
	if (netlink_open(&nl, NETLINK_AUDIT)) {
		if (!((struct audit_status *)status->data)->enabled && !items_find(items, RULE))
			return 0;
		return replay_fail(r, "this kernel does not audit: %s", nl.complaint);
	}
	if (replay_rules(r, &nl, items))
		return -1;
	return replay_status(r, &nl, items) ? replay_fail(r, "%s", nl.complaint) : 0;
}

/* The last step keeps the records of the replay itself out of the log. */
static const struct part audit = {
	.name = "the audit rules",
	.save = save_audit,
	.replay[STEP_ONE_WAY] = replay_audit,
};

register_part(audit);
