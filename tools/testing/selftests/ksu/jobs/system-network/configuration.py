# SPDX-License-Identifier: GPL-2.0
"""A network that has some of everything, and a picture of it."""

import contextlib
import difflib
import json
import os
import re
import subprocess
from pathlib import Path

from ksujob import PATIENCE
from ksujob.support import asleep, sh

PEER, PEER6 = os.environ["KSU_PEER"], os.environ["KSU_PEER6"]
GUEST, GUEST6 = os.environ["KSU_GUEST"], os.environ["KSU_GUEST6"]

# A bridge with a forward delay tells listeners about each port again once that has passed.
LINKS = """
link add name eth0 index 2 address 02:00:00:00:00:02 type dummy
link set eth0 alias 'in the place of the NIC' group 7 txqueuelen 77 mtu 1400 promisc on up
link property add dev eth0 altname a-name-that-is-longer-than-fifteen
link add name br0 index 90 type bridge ageing_time 12300 priority 4096 forward_delay 0
link set br0 type bridge group_fwd_mask 8
link add name port0 index 20 type veth peer name far0 index 21
link add name port1 index 22 mtu 9000 type veth peer name far1 index 23 mtu 9000
link set port0 master br0 up
link set port1 master br0 up
link set port1 type bridge_slave cost 55 priority 9 hairpin on isolated on learning off
link add name bond0 index 80 type bond mode active-backup miimon 100 num_grat_arp 3
link add name leg0 index 30 type veth peer name foot0 index 31
link add name leg1 index 32 type veth peer name foot1 index 33
link set leg0 master bond0
link set leg1 master bond0
link set bond0 type bond primary leg1
link add link bond0 name bond0.5 index 10 type vlan id 5 egress-qos-map 1:2 17:3 reorder_hdr off
link add link br0 name br0.7 index 11 type vlan id 7
link add name idle0 index 40 type veth peer name idle1 index 41
link add name off0 index 42 type dummy
link set off0 addrgenmode none
link add name wg0 index 50 type wireguard
link add name wg1 index 51 type wireguard
tuntap add tap7 mode tap user 12 group 34 vnet_hdr multi_queue
tuntap add tun7 mode tun pi
token set ::77 dev idle0
link add name br1 index 91 type bridge forward_delay 0
link add name port2 index 24 address 02:00:00:00:00:24 type veth peer name far2 index 25
link set port2 master br1 up
link set br1 address 02:00:00:00:00:24
link add name br2 index 92 address 02:00:00:00:00:92 type bridge stp_state 1 forward_delay 200
"""
UP = "far0 far1 far2 foot0 foot1 br0 br1 br2 bond0 bond0.5 br0.7 idle0 wg0 wg1 tap7 wan0"

ADDRESSES = f"""
address add {GUEST}/24 dev wan0
address add {GUEST6}/64 dev wan0 nodad
address add 10.1.0.1/24 broadcast + dev br0
address add 10.1.0.3/24 dev br0 label br0:three
address add 10.1.0.2/24 dev br0 valid_lft 9000 preferred_lft 8000
address add 10.5.0.1/24 dev bond0.5 metric 50
address add 10.7.0.1/24 dev br0.7
address add 10.9.0.1/24 dev wg0
address add 10.2.0.1/24 dev bond0
address add 10.2.0.2/24 dev eth0
address add 10.3.0.1 peer 10.3.0.2 dev eth0 preferred_lft 0
address add 10.4.0.1/24 dev eth0
address add 10.6.0.1/24 dev off0 noprefixroute
address add 10.8.0.1/32 dev lo
address add 10.10.0.1/24 dev br2
address add fd04::1/64 dev br2 nodad
address add fd01::3/64 dev br0
address add fd01::1/64 dev br0 valid_lft 9000 preferred_lft 8000
address add fd01::2/64 dev br0 preferred_lft 0
address add fd02::1/64 dev eth0 metric 99
address add fd03::1/64 dev idle0
address flush dev far1 scope link
addrlabel add prefix fd01::/64 dev br0 label 42
addrlabel del prefix 2002::/16 label 2
"""

ROUTES = f"""
route add default via {PEER} proto dhcp src {GUEST} metric 100
route add default via {PEER6}
route del 10.4.0.0/24 dev eth0
route change 10.7.0.0/24 dev br0.7 proto kernel src 10.7.0.1 mtu lock 1300 initcwnd 20
route add 172.16.9.0/24 dev eth0
route add 172.16.1.0/24 via 172.16.9.1
route append 172.16.1.0/24 via 10.1.0.9
route prepend 172.16.1.0/24 via 10.5.0.9
route add 172.16.2.0/24 via 203.0.113.1 dev eth0 onlink table 1000
route add 172.16.3.0/24 via inet6 fe80::9 dev br0
route add blackhole 172.16.4.0/24
route add local 172.16.5.0/24 dev lo table 7
route add unreachable fd10::/48
route add fd11::/48 via fd02::9 expires 9000 pref high
route add fd12::/48 nexthop via fd02::8 weight 2 nexthop via fd02::9 weight 3
nexthop add id 5 via 10.1.0.5 dev br0
nexthop add id 6 via 10.5.0.6 dev bond0.5
nexthop add id 7 blackhole
nexthop add id 2 group 5/6,4
nexthop add id 3 group 5/6 type resilient buckets 8
route add 172.16.6.0/24 nhid 5
route add 172.16.7.0/24 nhid 7
rule add pref 100 fwmark 2/3 lookup 1000
rule add pref 100 from 10.1.0.0/24 iif gone0 ipproto tcp dport 80-90 lookup 7
rule add pref 50 not uidrange 5-9 lookup main suppress_prefixlength 0
rule add pref 10 lookup local
rule del pref 0
rule del pref 32767
neighbour add 10.1.0.77 lladdr 02:00:00:00:00:77 dev br0 nud permanent
neighbour add fd01::77 lladdr 02:00:00:00:00:78 dev br0 nud permanent router
neighbour add proxy 10.1.0.78 dev br0
"""

QDISCS = """
qdisc add dev far0 root handle 1: htb default 20
class add dev far0 parent 1: classid 1:9 htb rate 100mbit quantum 9000
class add dev far0 parent 1:9 classid 1:2 htb rate 10mbit ceil 50mbit prio 2
class add dev far0 parent 1:9 classid 1:20 htb rate 40gbit quantum 60000
qdisc add dev far0 parent 1:2 handle 5: fq_codel target 7ms limit 999
qdisc add dev far0 parent 1:20 pfifo limit 44
qdisc add dev eth0 root netem delay 3ms loss 1% rate 5mbit
"""

OTHERS = """
ip maddress add 01:80:c2:00:00:0e dev wan0
ip -6 rule add pref 200 to fd12::/48 prohibit
bridge fdb add 02:00:00:00:01:01 dev port0 master static sticky
bridge fdb add 02:00:00:00:01:02 dev br0 self permanent
bridge fdb add 02:00:00:00:01:03 dev wan0 self permanent
ethtool -K wan0 gro off
ethtool -s wan0 speed 2500 duplex full
ethtool -K port1 tso off
"""

# Not every guest's kernel has these.
EXTRAS = """
ip link add link br0 name macvlan0 address 02:00:00:00:02:01 up type macvlan mode bridge
ip route add 172.16.8.0/24 nexthop via 10.1.0.8 nexthop via 10.5.0.8 weight 5
bridge vlan add dev port1 vid 100-110
bridge vlan add dev port1 vid 7 pvid untagged
bridge vlan del dev port1 vid 1
bridge mdb add dev br0 port port0 grp 239.1.1.1 permanent
tc qdisc add dev foot0 root tbf rate 100mbit burst 32k latency 50ms
tc qdisc add dev foot1 root fq maxrate 1gbit
"""


def batch(program, lines, *prefix):
    subprocess.run(
        [*prefix, program, "-batch", "-"], input=lines, text=True, check=True, timeout=PATIENCE
    )


def works(command):
    """For what needs an option that the guest's kernel may lack."""
    failed = subprocess.run(command.split(), capture_output=True, check=False).returncode
    if failed:
        print(f"# left out: {command}", flush=True)
    return not failed


@contextlib.contextmanager
def other_namespace():
    """Yields the pid that names it, and the words that run a command in it."""
    holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
    try:
        yield asleep(holder.pid), ["nsenter", "--net", f"--target={holder.pid}"]
    finally:
        holder.kill()
        holder.wait()


def connect_wireguard():
    keys = [Path(f"/run/wg{side}.key") for side in (0, 1)]
    for key in keys:
        key.touch(0o600)
        key.write_text(sh("wg", "genkey"))
    for side, key in enumerate(keys):
        public = sh("sh", "-c", f"wg pubkey <{keys[1 - side]}")
        # So many addresses take more than one message.
        allowed = [f"10.9.0.{2 - side}/32", *(f"fd09::{i:x}/128" for i in range(1500 * side))]
        sh(
            *("wg", "set", f"wg{side}", "private-key", key, "listen-port", 7000 + side),
            *("fwmark", 8, "peer", public, "preshared-key", keys[0]),
            *("endpoint", f"127.0.0.1:{7001 - side}", "allowed-ips", ",".join(allowed)),
        )


def configure():
    """The NIC gets another index and name, and a dummy gets those that it will have at boot."""
    # These modules may create a link, which must not come back.
    sh("modprobe", "--all", "bonding", "dummy")
    for leftover in ("bond0", "dummy0"):
        subprocess.run(["ip", "link", "del", leftover], capture_output=True, check=False)
    with other_namespace() as (pid, there):
        sh("ip", "link", "set", "eth0", "netns", pid)
        batch("ip", LINKS)
        sh(*there, "ip", "link", "set", "eth0", "netns", 1, "name", "wan0")
    connect_wireguard()
    sh("udevadm", "settle")
    batch("ip", "".join(f"link set {name} up\n" for name in UP.split()))


# What is added between the updates has cases of its own.
LATECOMERS = re.compile(r"\b(ra[01]|vpn0|lacp\w+)\b|'table': '9'")
CONFIGURED_ENTRY = "master.*(static|permanent)|^02:.* self permanent"
# These are timers, counters, and a read-only limit that a VLAN copies when it is created.
VOLATILE = re.compile(
    r".*_timer|.*_life_time|unbalanced_time|expires|link_failure_count|tso_max_size"
)


def without_volatile(value):
    if isinstance(value, dict):
        return {k: "" if VOLATILE.fullmatch(k) else without_volatile(v) for k, v in value.items()}
    return [without_volatile(item) for item in value] if isinstance(value, list) else value


def listing(command):
    return without_volatile(json.loads(sh(*command.replace(" ", " -d -j ", 1).split()) or "[]"))


def picture():
    """A line for each fact. They are in the kernel's order wherever that has a meaning."""
    lines = []
    for link in sorted(listing("ip address"), key=lambda link: link["ifindex"]):
        info = link.pop("linkinfo", {})
        for data in (info.pop("info_data", {}), info.pop("info_slave_data", {}), info, link):
            for key, value in data.items():
                if key.endswith("_qos"):
                    value.sort(key=str)
                values = value if key == "addr_info" else [value]
                lines += [f"{link['ifname']} {key} {one}" for one in values]
    routes = listing("ip route show table all")
    own = [route for route in routes if route.get("type") == "local" and ":" in route["dst"]]
    lines += [str(route) for route in routes if route not in own] + sorted(map(str, own))
    for command in ("ip rule", "ip -6 rule", "ip nexthop"):
        lines += map(str, listing(command))
    # Linux 6.1 has no such list if it is built without IGMP snooping.
    has_mdb = not subprocess.run(["bridge", "mdb"], capture_output=True, check=False).returncode
    for command in (
        *("ip neighbour show nud permanent", "ip neighbour show proxy", "ip addrlabel"),
        *("ip token", "tc -d qdisc", "tc -d class show dev far0", "bridge -compressvlans vlan"),
        *(["bridge mdb"] if has_mdb else []),
        "ethtool wan0",
    ):
        text = re.sub(r"(refcnt|direct_packets_stat) \d+", "", sh(*command.split()))
        lines += sorted(line.strip() for line in text.splitlines() if " temp" not in line)
    lines += [line for line in sh("ip", "maddress").splitlines() if "static" in line]
    entries = sh("bridge", "fdb").splitlines()
    lines += sorted(entry for entry in entries if re.search(CONFIGURED_ENTRY, entry))
    lines += sh("wg", "showconf", "wg0").splitlines()
    lines += sh("wg", "showconf", "wg1").replace(", ", "\n").splitlines()
    for name in ("wan0", "port1", "port0"):
        features = sh("ethtool", "-k", name)
        lines += re.findall(r"(?:generic-receive|tcp-segmentation)-offload: \w+", features)
    lines += sh("ethtool", "-l", "port0").splitlines()
    # Only a kernel with CONFIG_RPS shows this number, and the guest's 6.12 has none.
    shown = [line for line in lines if " num_rx_queues " not in line]
    return [line for line in shown if not LATECOMERS.search(line)]


def expect_picture(before):
    changes = list(difflib.unified_diff(before, picture(), lineterm="", n=0))
    assert not changes, "\n".join(changes[:60])
