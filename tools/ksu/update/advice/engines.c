// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the command that stops a container of Docker or Podman. To end the container's scope
 * would not do, because the engine may start the container again at once.
 */
#include <string.h>

#include "advice/finding.h"

#define ID_LENGTH	64
/* As the engines list it. */
#define SHORT_ID_LENGTH	12

static const struct {
	const char *prefix;
	const char *program;
} scopes[] = {
	{ "docker-",		"docker" },
	{ "libpod-",		"podman" },
	{ "libpod-conmon-",	"podman" },
};

/* Returns the id in the name of @unit, if that is @prefix, an id and ".scope"; or NULL. */
static const char *id_in(const char *unit, const char *prefix)
{
	if (strncmp(unit, prefix, strlen(prefix)))
		return NULL;
	unit += strlen(prefix);
	if (strspn(unit, "0123456789abcdef") != ID_LENGTH || strcmp(unit + ID_LENGTH, ".scope"))
		return NULL;
	return internf("%.*s", SHORT_ID_LENGTH, unit);
}

/* Podman fails in a directory that the user cannot enter, and Docker must be told of its socket. */
static const char *as_owner(const struct passwd *user, const char *program)
{
	if (!user)
		return "";
	if (strcmp(program, "docker"))
		return internf("%s env --chdir=/ ", as_user(user));
	return internf("%s env DOCKER_HOST=unix:///run/user/%u/docker.sock ", as_user(user),
		       user->pw_uid);
}

/* Returns false unless @unit is a container's scope. @user has it, or is NULL for the system. */
bool add_container_step(const char *unit, const struct passwd *user, struct steps *steps)
{
	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++) {
		const char *id = id_in(unit, scopes[i].prefix);

		if (!id)
			continue;
		steps_add(steps, (struct step){
			.action = REMEDY_STOP,
			.target = id,
			.name = internf("the container %s", id),
			.program = internf("%s%s stop", as_owner(user, scopes[i].program),
					   scopes[i].program),
			.argument = id,
		});
		return true;
	}
	return false;
}
