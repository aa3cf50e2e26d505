# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# For the jobs that are shell scripts.

# In seconds. An emulated guest on a busy host may need minutes for a boot.
PATIENCE=300

# wait_for WHAT COMMAND... repeats the command until it succeeds, or fails after $PATIENCE.
wait_for() {
	wait_what=$1
	shift
	IFS=. read -r wait_start _ </proc/uptime
	until "$@"; do
		IFS=. read -r wait_now _ </proc/uptime
		if [ $((wait_now - wait_start)) -ge "$PATIENCE" ]; then
			echo "waited $PATIENCE s in vain for $wait_what" >&2
			return 1
		fi
		sleep 0.2
	done
}

# For a job whose keeper has its pid in the file "pid", and reports each boot to the file "log".
keeper_is_right() {
	grep -qx "boot $KSU_BOOT is right" log
}

keeper_has_spoken() {
	keeper_is_right || ! kill -0 "$(cat pid)"
}

await_keeper() {
	wait_for "the keeper's verdict" keeper_has_spoken && keeper_is_right
}
