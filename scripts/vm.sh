#!/usr/bin/env bash
# Runs a command as root under Debian's own kernel, in QEMU with software emulation and no network device.
#
#   vm.sh COMMAND [ARGS...]
#   vm.sh --prepare           downloads that kernel into $MPITRACE_TEST_TOOLS, and does not install it
#
# The guest sees this machine's files, and its changes to them vanish. The working directory alone is
# shared for writing. Tests use it for an old kernel, and for what they must not change on the machine:
# memory limits, out-of-memory kills and Yama. VM_MEMORY (2G), VM_CPUS (2) and VM_TIMEOUT (300 s) set its size.
set -euo pipefail
work=$PWD
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"
cache=$MPITRACE_TEST_TOOLS/vm

prepare() {
	local package version module
	rm -rf "$cache" && mkdir -p "$cache"/initrd/{bin,modules} && cd "$cache"
	package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
	version=${package#linux-image-}
	apt-get -qq -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" download "$package"
	dpkg -x "$package"_*.deb kernel && rm "$package"_*.deb
	depmod -b kernel "$version"
	modprobe -d kernel -S "$version" -a --show-depends virtio_pci 9pnet_virtio 9p overlay |
		awk '!seen[$2]++ { print $2 }' | while read -r module; do
		cp "$module" initrd/modules/
		basename "$module"
	done >initrd/order
	cp /bin/busybox initrd/bin/
	cat >initrd/init <<-'INIT'
		#!/bin/busybox sh
		/bin/busybox --install -s /bin
		for module in $(cat /order); do insmod /modules/$module; done
		mkdir /host /changes /job /new
		nine="-t 9p -o trans=virtio,version=9p2000.L,msize=512000"
		mount $nine,cache=loose,ro host /host && mount $nine job /job
		mount -t tmpfs tmpfs /changes && mkdir /changes/upper /changes/work
		mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /new
		mount -t proc proc /new/proc && mount -t sysfs sysfs /new/sys && mount -t devtmpfs dev /new/dev
		mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
		mkdir -p /new/dev/shm /new/dev/pts /new/lib/modules
		mount -t tmpfs tmpfs /new/dev/shm && mount -t tmpfs tmpfs /new/run && mount -t devpts devpts /new/dev/pts
		ln -s /proc/self/fd /new/dev/fd
		mkdir /new/run/job && mount --move /job /new/run/job
		mount $nine,cache=mmap work "/new$(cat /new/run/job/directory)"
		exec switch_root /new /bin/bash /run/job/run
	INIT
	chmod +x initrd/init
	(cd initrd && find . | cpio --quiet -o -H newc) >initrd.new
	mv initrd.new initrd.cpio
}

[[ -s $cache/initrd.cpio ]] || (prepare)
[[ ${1:?usage: vm.sh COMMAND [ARGS...]} != --prepare ]] || exit 0
job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
echo "$work" >"$job/directory"
cat >"$job/run" <<RUN
export PATH=$(printf %q "$PATH") HOME=/root
mount --bind $(printf %q "$cache/kernel/lib/modules") /lib/modules
hostname guest && echo '127.0.0.1 guest localhost' >/etc/hosts && ip link set lo up
cd $(printf %q "$work") && $(printf '%q ' "$@") </dev/null 2>&1 | cat
echo \${PIPESTATUS[0]} >/run/job/status
sync && busybox poweroff -f
RUN
timeout --foreground "${VM_TIMEOUT:-300}" qemu-system-x86_64 -accel tcg -cpu max -m "${VM_MEMORY:-2G}" -smp "${VM_CPUS:-2}" \
	-nodefaults -nic none -display none -serial stdio -no-reboot \
	-kernel "$cache"/kernel/boot/vmlinuz-* -initrd "$cache/initrd.cpio" -append 'console=ttyS0 loglevel=0 panic=-1 mitigations=off' \
	-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
	-virtfs "local,path=$work,mount_tag=work,security_model=none" \
	-virtfs "local,path=$job,mount_tag=job,security_model=none" </dev/null | tr -d '\r'
exit "$(cat "$job/status" 2>/dev/null || echo 125)"
