# SPDX-License-Identifier: GPL-2.0
"""ksu-vm, as its users see it. Only the tests of an update need KSU to work."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from ksuvm import emulator, host, kernel

KSU_VM = host.TOOLS / "ksu-vm"


class JobTest(unittest.TestCase):
    def setUp(self):
        self.job = Path(self.enterContext(tempfile.TemporaryDirectory(" a,'$job")))

    def script(self, name, text, interpreter="/bin/sh -e"):
        (self.job / name).write_text(f"#!{interpreter}\n{text}\n")
        (self.job / name).chmod(0o755)

    def rehearse(self, status, *options, says=""):
        command = [KSU_VM, "run", "--no-modules", *options, self.job]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, status, result.stdout[-300:] + result.stderr)
        self.assertIn(says, result.stderr)
        self.assertNotIn("Traceback", result.stderr)
        return result


class BadInput(JobTest):
    def test_options(self):
        self.script("run", "true")
        for option, says in [
            ("--from=6.12-../guest", "no configuration '../guest'"),
            ("--from=2.6", "no port to Linux 2.6"),
            ("--to=../6.12", "no port to Linux ../6.12"),
            ("--from=6.12@", "has no commit ''"),
            ("--from=6.12@--all", "has no commit '--all'"),
            ("--from=6.12@HEAD:Makefile", "has no commit"),
            ("--from=6.12@^HEAD", "has no commit"),
            ("--from=2.6@HEAD", "no port to Linux 2.6"),
            ("--suite=sid", "invalid choice"),
            ("--memory=lots", "not a size"),
            ("--memory=64M", "at least"),
            ("--cpus=0", "not a positive"),
            ("--cpus=17", "16 CPUs at most"),
            ("--timeout=-1", "not a positive"),
            ("--install=a;b", "not the name of a Debian package"),
            ("--install=nginx,", "not the name of a Debian package"),
        ]:
            with self.subTest(option):
                self.rehearse(2, option, says=says)

    def test_directory(self):
        self.rehearse(2, says="has no program named run")
        (self.job / "run").touch()
        self.rehearse(2, says="run is not an executable file")
        self.script("run", "true")
        (self.job / "link").symlink_to("nowhere")
        self.rehearse(2, says="link is not a readable file")
        (self.job / "peer").touch()
        self.rehearse(2, says="peer is not an executable file")
        self.job /= "absent"
        self.rehearse(2, says="is not a directory")


class Emulator(unittest.TestCase):
    def test_only_an_idle_cpu_with_an_interrupt_in_service_is_deaf(self):
        for flags, halted, in_service, deaf in [
            ("00000202", 1, "236", True),
            ("00000202", 1, "(none)", False),
            ("00000202", 0, "236", False),
            ("00000002", 1, "236", False),
        ]:
            texts = [
                f"RIP=ffffffffa442c73b RFL={flags} [-------] CPL=0 II=0 A20=1 HLT={halted}\r\n",
                f"ESR\t 0x00000000\r\nISR\t {in_service} \r\nIRR\t 33 39 236 \r\n",
            ]
            replies = [json.dumps({"return": text, "id": 0}).encode() for text in texts]
            self.assertEqual(emulator.has_deaf_cpu(replies), deaf, texts)


class Guest(JobTest):
    def test_output_and_status_come_through_kexec_and_reboots(self):
        self.script(
            "run",
            """
            echo "$KSU_BOOT $(uname -r) $KSU_NEXT"
            seq 20000 >&2
            case $KSU_BOOT in
            1)  kexec -s -l "$KSU_NEXT" --initrd="/boot/initrd.img-${KSU_NEXT#*-}" --reuse-cmdline
                kexec -e ;;
            2)  systemctl start --no-block --job-mode=replace-irreversibly reboot.target ;;
            3)  printf unfinished
                exit 7 ;;
            esac
            """,
        )
        old, new = (built.release for built in kernel.pair(kernel.Route.parse(None, None)))
        numbers = "".join(f"{number}\n" for number in range(1, 20001))
        boots = [(1, old, new), (2, new, old), (3, old, new)]
        expected = "".join(f"{n} {now} /boot/vmlinuz-{then}\n{numbers}" for n, now, then in boots)
        self.assertTrue(self.rehearse(7).stdout == expected + "unfinished\n")

    def test_run_ends_with_the_old_kernel_when_the_whole_system_is_carried(self):
        self.script(
            "run",
            """
            echo "$KSU_BOOT $(uname -r) $KSU_NEXT"
            update() { sh -c 'ksu-update "$@" "$KSU_NEXT" >/dev/null 2>&1; echo saw $?' sh "$@"; }
            case $KSU_BOOT in
            1)  update --dry-run
                (n=0; until test -e stop; do echo "line $((n += 1))"; done; echo $n >lines) &
                update ;;
            2)  touch stop
                until test -s lines; do sleep 0.1; done
                echo "$(cat lines) lines"
                update --append "$(seq -s ' ' -f v%g=1 40)" ;;
            3)  systemctl start --no-block --job-mode=replace-irreversibly reboot.target ;;
            4)  exit 7 ;;
            esac
            echo "ended $KSU_BOOT"
            """,
        )
        old, new = (built.release for built in kernel.pair(kernel.Route.parse(None, None)))
        lines = self.rehearse(7, "--may-panic").stdout.splitlines()
        numbers = [int(line.split()[1]) for line in lines if line.startswith("line ")]
        self.assertTrue(numbers == list(range(1, len(numbers) + 1)))
        there, back = f"{old} /boot/vmlinuz-{new}", f"{new} /boot/vmlinuz-{old}"
        expected = [f"1 {there}", "saw 0", f"2 {back}", f"{len(numbers)} lines", f"3 {back}"]
        rest = [line for line in lines if not line.startswith("line ")]
        self.assertEqual(rest, [*expected, "ended 3", f"4 {there}"])

    def test_machine_and_peer(self):
        self.script(
            "run",
            """
            nproc
            awk '/MemTotal/ { print int($2 / 256 / 1024) }' /proc/meminfo
            findmnt -no FSTYPE -T /srv/job
            readlink /proc/self/fd/0
            ls /proc/self/fd | xargs
            cat /sys/devices/system/clocksource/*/available_clocksource | grep -ow tsc
            systemctl is-system-running --wait
            setpriv --reuid=user cat "data/a file"
            hello
            setsid -f memcached -u user -l "$KSU_GUEST"
            until ss -Hltn sport 11211 | grep -q .; do sleep 0.1; done
            """,
        )
        self.script(
            "peer",
            "import os, socket, sys\n"
            "sys.stdin.read()\n"
            "assert os.path.exists('/usr/bin/hello') and os.getcwd() == '/srv/job'\n"
            "assert os.access('/tmp', os.W_OK) and not os.access('/usr', os.W_OK)\n"
            "link = socket.create_connection((os.environ['KSU_GUEST'], 11211))\n"
            "link.sendall(b'version\\r\\n')\n"
            "print(link.recv(7).decode(), *(name for _, name in socket.if_nameindex()))",
            "/usr/bin/python3",
        )
        (self.job / "text").write_text("linked\n")
        (self.job / "text").chmod(0o600)
        (self.job / "data").mkdir(0o700)
        (self.job / "data/a file").symlink_to("../text")
        result = self.rehearse(0, "--cpus=1", "--memory=700M", "--install=hello", "--chroot-peer")
        *guest, peer = result.stdout.splitlines()
        expected = ["1", "2", "ext4", "/dev/null", "0 1 2 3", "tsc", "running", "linked"]
        self.assertEqual(guest, [*expected, "Hello, world!"])
        self.assertRegex(peer, r"^VERSION lo .*tap0$")

    def test_counting_instructions_frees_the_guest_from_the_hosts_clock(self):
        self.script("run", "sleep 1000; cut -d. -f1 /proc/uptime")
        result = self.rehearse(0, "--count-instructions", "--cpus=1", "--timeout=900")
        self.assertGreaterEqual(int(result.stdout), 1000)

    def test_crash_of_the_emulator_is_told_apart(self):
        self.script("run", "sleep 600")
        self.script("peer", 'pkill -SEGV -P "$PPID" qemu-system; cat')
        self.rehearse(122, says="QEMU itself crashed")

    def test_emulator_is_not_blamed_once_the_kernel_has_failed(self):
        self.script("run", "echo '<0>Oops: rehearsed' >/dev/kmsg; echo >/dev/ttyS1; sleep 600")
        self.script(
            "peer",
            'read -r _ <&"$KSU_SERIAL_FD"; pkill -SEGV -P "$PPID" qemu-system; cat',
            "/bin/bash -e",
        )
        self.rehearse(125, "--may-oops", says="QEMU itself crashed, after a panic or an oops")

    def test_peer_fails_after_run_has_passed(self):
        self.script("run", "true")
        self.script("peer", "cat; echo judged; exit 3")
        self.assertEqual(self.rehearse(3, says="the peer failed").stdout, "judged\n")

    def test_time_out(self):
        self.script("run", "sleep infinity")
        self.rehearse(124, "--timeout=1", says="timed out")

    def test_warning(self):
        self.script("run", "echo '<4>WARNING: CPU: 0 PID: 1 at rehearsed.c:1' >/dev/kmsg")
        self.rehearse(125, says="at rehearsed.c:1")

    def test_panic(self):
        self.script("run", "echo c >/proc/sysrq-trigger")
        self.rehearse(125, says="Kernel panic")

    def test_silence_is_failure(self):
        self.script("run", "echo o >/proc/sysrq-trigger; sleep infinity")
        self.rehearse(125, says="no verdict")

    def test_signal_ends_guest_and_peer(self):
        self.script("run", "sleep infinity")
        self.script("peer", "echo $$; exec sleep infinity")
        command = [KSU_VM, "run", "--no-modules", self.job]
        with host.child(*command, stdout=subprocess.PIPE) as tool:
            peer = tool.stdout.readline().decode().strip()
            children = Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split()
            tool.terminate()
            self.assertEqual(tool.wait(), 128 + signal.SIGTERM)
        self.assertIn(peer, children)
        self.assertEqual([pid for pid in children if os.path.exists(f"/proc/{pid}")], [])

    def test_shell(self):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with host.child("timeout", "900", KSU_VM, "shell", "--no-modules", **streams) as tool:
            self.assertTrue(any(b"leave with exit" in line for line in tool.stdout))
            output, _ = tool.communicate(
                b'new=$KSU_NEXT; ksu-update --yes "$new" && echo $((6 * 7))updated\n'
                b'test -e "$KSU_NEXT" -a "$KSU_NEXT" != "$new" && echo $((6 * 7))found; exit\n'
            )
            self.assertEqual(tool.returncode, 0)
        self.assertIn(b"42updated", output)
        self.assertIn(b"42found", output)
