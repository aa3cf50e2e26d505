# SPDX-License-Identifier: GPL-2.0
"""Stock daemons, each with a server of its own in the guest to talk to."""

import json
import os
import re
import signal
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import JOB, read, sh, show, start_transient
from ksujob.system import active_units

FAR_END = "10.77.3.2"
PINGS = Path("/run/pings")
AUDIT_LOG = Path("/var/log/audit/audit.log")
# In seconds. A daemon that is slower than this has given up.
LIMIT = 90


class Undisturbed:
    """These services, as they are now."""

    def __init__(self, *names):
        self.units = [f"{name}.service" for name in names]
        self.before = self.facts()
        self.cursor = sh("journalctl", "--lines=0", "--show-cursor").rpartition("cursor: ")[2]

    def facts(self):
        units = active_units()
        return {unit: units.get(unit) for unit in self.units}

    def log(self, *options):
        units = [f"--unit={unit}" for unit in self.units]
        return sh("journalctl", "--quiet", f"--after-cursor={self.cursor}", *units, *options)

    def wait_for(self, condition, what):
        try:
            return wait_for(condition, what, LIMIT)
        except AssertionError as error:
            raise AssertionError(self.log("--lines=40")) from error

    def check(self):
        assert all(self.before.values()), self.before
        expect(self.facts(), self.before)
        expect(self.log("--priority=warning"), "")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def serve_dhcp(number, *options):
    """dnsmasq serves the link lanN from the other end of a veth pair, and renews every 10 s."""
    server, client, network = f"srv{number}", f"lan{number}", f"10.77.{number}"
    ends = [f"{link} address 02:77:0:0:{number}:{i}" for i, link in enumerate([server, client])]
    sh("ip", "link", "add", *"{} type veth peer name {}".format(*ends).split())
    for link in server, client:
        write(f"/proc/sys/net/ipv4/conf/{link}/accept_local", "1")
        sh("ip", "link", "set", link, "up")
    sh("ip", "address", "add", f"{network}.1/24", "dev", server)
    common = "--keep-in-foreground --no-resolv --no-ping --bind-interfaces --except-interface=lo"
    start_transient(
        f"dnsmasq{number}.service",
        "/usr/sbin/dnsmasq",
        *common.split(),
        "--no-hosts",
        f"--interface={server}",
        f"--pid-file=/run/dnsmasq{number}.pid",
        f"--dhcp-leasefile=/run/dnsmasq{number}.leases",
        f"--dhcp-range={network}.50,{network}.50,1h",
        "--dhcp-option=option:router",
        "--dhcp-option=option:T1,10",
        *options,
    )


def lease_left(link):
    """In seconds, or 0 if the link has no address."""
    links = json.loads(sh("ip", "-4", "-json", "address", "show", "dev", link))
    return links[0]["addr_info"][0]["valid_life_time"] if links else 0


def await_renewal(services, link):
    least = lease_left(link)
    assert least, f"{link} has lost its address"

    def has_grown():
        nonlocal least
        least = min(least, left := lease_left(link))
        return left > least + 1

    services.wait_for(has_grown, f"the lease of {link} to be renewed")


def networkd_renews_its_lease_and_resolved_resolves():
    write("/run/systemd/network/lan1.network", "[Match]\nName=lan1\n[Network]\nDHCP=ipv4\n")
    serve_dhcp(1, "--address=/far.test/10.77.9.9", "--local=/far.test/")
    sh("systemctl", "start", "systemd-networkd", "systemd-resolved")
    services = Undisturbed("systemd-networkd", "systemd-resolved", "dnsmasq1")
    services.wait_for(lambda: "10.77.1.1" in sh("resolvectl", "dns", "lan1"), "a name server")
    services.wait_for(lambda: "(configured)" in sh("networkctl", "status", "lan1"), "the link")

    services = Undisturbed("systemd-networkd", "systemd-resolved", "dnsmasq1")
    for number in range(2):
        yield
        assert "10.77.9.9" in sh("resolvectl", "query", "-4", f"host{number}.far.test")
        await_renewal(services, "lan1")
        assert "routable (configured)" in sh("networkctl", "status", "lan1")
        expect(re.findall(r"systemd-networkd.*(?:lan1|eth0):.*", services.log()), [])
        services.check()


def dhclient_renews_its_lease():
    serve_dhcp(2, "--port=0")
    start_transient("dhclient.service", "/sbin/dhclient", "-d", "-4", "lan2")
    Undisturbed("dhclient", "dnsmasq2").wait_for(lambda: lease_left("lan2"), "a lease")

    services = Undisturbed("dhclient", "dnsmasq2")
    for _ in range(2):
        yield
        await_renewal(services, "lan2")
        assert "DHCPDISCOVER" not in services.log(), services.log()
        services.check()


def replies():
    return re.findall(r"bytes from .* icmp_seq=(\d+)", read(PINGS))


def time_samples():
    message = sh("timedatectl", "show-timesync", "--value", "--property=NTPMessage")
    return sum(int(count) for count in re.findall(r"PacketCount=(\d+)", message))


def ping_and_timesyncd_go_on_through_a_tunnel():
    start_transient("far-end.service", JOB / "far_end.py")
    wait_for(Path("/sys/class/net/far0").exists, "the tun device")
    sh("ip", "address", "add", "10.77.3.1", "peer", FAR_END, "dev", "far0")
    sh("ip", "link", "set", "far0", "up")
    start_transient("ping.service", "sh", "-c", f"exec ping -n -i 0.5 {FAR_END} >{PINGS} 2>&1")
    write(
        "/run/systemd/timesyncd.conf.d/far.conf",
        f"[Time]\nNTP={FAR_END}\nFallbackNTP=\nPollIntervalMinSec=16\nPollIntervalMaxSec=17\n",
    )
    sh("systemctl", "restart", "systemd-timesyncd")
    names = "far-end", "ping", "systemd-timesyncd"
    Undisturbed(*names).wait_for(lambda: time_samples() and replies(), "the time and a reply")

    services = Undisturbed(*names)
    for _ in range(2):
        yield
        pings, samples = len(replies()), time_samples()
        services.wait_for(lambda old=pings: len(replies()) > old, "a reply to a ping")
        services.wait_for(lambda old=samples: time_samples() > old, "the time")
        expect([x for x in read(PINGS).splitlines()[1:] if "bytes from" not in x], [])
        services.check()


def auditd_stays_registered_and_misses_no_record():
    def expect_records(*texts):
        services.wait_for(lambda: texts[-1] in read(AUDIT_LOG), "the last record")
        expect(re.findall(r"carried-\w+", read(AUDIT_LOG)), list(texts))

    sh("systemctl", "start", "auditd")
    pid, services = int(show("auditd", "MainPID")), Undisturbed("auditd")
    sh("auditctl", "-m", "carried-read")
    yield
    assert f"\npid {pid}\n" in sh("auditctl", "-s")
    expect_records("carried-read")

    os.kill(pid, signal.SIGSTOP)
    sh("auditctl", "-m", "carried-queued")
    yield
    os.kill(pid, signal.SIGCONT)
    sh("auditctl", "-m", "carried-new")
    assert f"\npid {pid}\n" in sh("auditctl", "-s")
    expect_records("carried-read", "carried-queued", "carried-new")
    services.check()


CASES = [
    networkd_renews_its_lease_and_resolved_resolves,
    dhclient_renews_its_lease,
    ping_and_timesyncd_go_on_through_a_tunnel,
    auditd_stays_registered_and_misses_no_record,
]
