"""A libvirtd of the lab's own, whose QEMU emulates and has no privileges, as an installed one has none."""

import os
import subprocess
from pathlib import Path

from lab import run, scratch, until

PROGRAMS = ("libvirtd", "virtlogd", "virsh", "qemu-system-x86_64", "dnsmasq", "ssh")

# Nothing is forwarded, so libvirt needs no firewall. Guests reach `head`, and each other.
NETWORK = """<network><name>default</name><forward mode='open'/><bridge name='guests' stp='off'/><dns enable='no'/>
<ip address='10.77.1.1' prefix='24'><dhcp><range start='10.77.1.2' end='10.77.1.99'/></dhcp></ip>
<options xmlns='http://libvirt.org/schemas/network/dnsmasq/1.0'><option value='no-ping'/></options></network>"""

PRIVATE = """
mount -t sysfs lab /sys
for folder in /etc/libvirt /var/lib /var/log /var/cache; do mount -t tmpfs -o mode=755 lab $folder; done
install -m 0 /dev/null "$LAB/kvm"
[ ! -e /dev/kvm ] || mount --bind "$LAB/kvm" /dev/kvm
for file in passwd group; do
    grep -v '^libvirt-qemu:' /etc/$file >"$LAB/$file"
    mount --bind "$LAB/$file" /etc/$file
done
echo libvirt-qemu:x:64055:64055::/:/bin/false >>/etc/passwd
echo libvirt-qemu:x:64055: >>/etc/group
printf '%s\\n' 'security_driver = "none"' 'cgroup_controllers = []' 'namespaces = []' 'remember_owner = 0' \\
    'max_core = 0' >/etc/libvirt/qemu.conf
mkdir -p /run/lock /var/log/libvirt
virtlogd --daemon
"""


def virsh(*words: str | Path) -> str:
    return run("virsh", "--quiet", *words).stdout


def start_libvirtd() -> subprocess.Popen[bytes]:
    with open(scratch() / "libvirtd.log", "ab") as log:
        daemon = subprocess.Popen(["libvirtd"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    until(lambda: daemon.poll() is not None or run("virsh", "list", status=None).returncode == 0, "libvirtd answers")
    assert daemon.poll() is None, (scratch() / "libvirtd.log").read_text()
    return daemon


def set_up() -> subprocess.Popen[bytes]:
    """Hides the machine's own libvirt, cgroups and KVM, and returns the new libvirtd, which has a network."""
    os.environ["LIBVIRT_DEFAULT_URI"] = "qemu:///system"
    run("sh", "-ec", PRIVATE)
    daemon = start_libvirtd()
    (scratch() / "network.xml").write_text(NETWORK)
    virsh("net-create", scratch() / "network.xml")
    return daemon
