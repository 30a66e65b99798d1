#!/usr/bin/env bash
# Runs a shell script, not as root, on an emulated arm64 host, with Debian's Open MPI and MPICH, and no network device.
#
#   vm-arm64.sh SCRIPT     in the working directory, which is copied to the guest's /work and back
#   vm-arm64.sh --prepare  unpacks Debian's arm64 packages into $MPITRACE_TEST_TOOLS, and installs none
#
# The kernel has pages of 16 KiB, and the CPU signs return addresses: x86-64 has neither. Programs are
# compiled against $MPITRACE_TEST_TOOLS/arm64/sysroot. VM_TIMEOUT (300 s) ends the guest.
set -euo pipefail
work=$PWD
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"
cache=$MPITRACE_TEST_TOOLS/arm64

# With a state of its own, apt leaves this machine's architectures and lists alone.
foreign() {
	"$1" -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$cache/apt" -o Dir::State::status=/dev/null \
		-o Dir::Cache="$cache/apt" -o Debug::NoLocking=1 -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

archive() { find . | cpio --quiet -o -H newc -R 0:0; }

prepare() {
	local kernel package libraries=usr/lib/aarch64-linux-gnu
	rm -rf "$cache" && mkdir -p "$cache"/apt/{lists,archives}/partial && cd "$cache/apt"
	foreign apt-get -qq update || echo "some package lists could not be updated" >&2
	kernel=$(foreign apt-cache depends linux-image-6.12-arm64-16k | awk '/Depends: linux-image/ { print $2 }')
	foreign apt-get -qq install --download-only --no-install-recommends openmpi-bin mpich busybox-static bash >/dev/null
	foreign apt-get -qq download "$kernel" libopenmpi-dev libmpich-dev
	cd "$cache"
	dpkg --fsys-tarfile apt/"$kernel"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz
	for package in apt/archives/*.deb; do dpkg -x "$package" root; done
	cp -al root sysroot
	for package in apt/lib*-dev_*.deb; do dpkg -x "$package" sysroot; done
	# What no job uses is slow to unpack under emulation.
	rm -rf root/usr/share/{doc,info,locale,man,X11} root/$libraries/{gconv,hwloc,libicu*}
	(cd root && archive) >root.new
	mv root.new root.cpio
	rm -rf apt root
}

[[ -s $cache/root.cpio ]] || (prepare)
[[ ${1:?usage: vm-arm64.sh SCRIPT} != --prepare ]] || exit 0
job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
mkdir "$job/root"
cp -a "$work" "$job/root/work" && chmod -R a+rX "$job/root"
(cd "$work" && cp "$1" "$job/root/script")
cat >"$job/root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /applets
/bin/busybox --install -s /applets
/bin/busybox ln -sf bash /bin/sh
export PATH=/usr/bin:/bin:/applets HOME=/tmp
mount -t proc proc /proc && mount -t sysfs sysfs /sys && mount -t devtmpfs dev /dev
mkdir /dev/shm /dev/pts && mount -t tmpfs tmpfs /dev/shm && mount -t devpts devpts /dev/pts
chmod 1777 /tmp /work
hostname guest && echo '127.0.0.1 guest localhost' >/etc/hosts && ip link set lo up
printf 'root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n' >/etc/passwd
cd /work
{ su nobody -c "PATH=$PATH bash /script" </dev/null 2>&1; echo $? >/status; } | cat
echo "guest status $(cat /status)"
find . -type f -newer /script | cpio -o -H newc | gzip | base64 | sed "s/^/file /"
stty sane # which waits until all is sent
poweroff -f
INIT
chmod 755 "$job"/root/{init,script}
find "$job/root" -exec touch -h -d @0 {} + # what is newer comes back, whatever the guest's clock says
(cd "$job/root" && archive) | cat "$cache/root.cpio" - >"$job/initrd"
timeout --foreground "${VM_TIMEOUT:-300}" qemu-system-aarch64 -machine virt -accel tcg -cpu max,pauth-impdef=on,sve=off -m 2G -smp 2 \
	-nodefaults -nic none -display none -serial stdio -no-reboot -kernel "$cache/vmlinuz" -initrd "$job/initrd" \
	-append 'console=ttyAMA0 loglevel=0 panic=-1 mitigations=off cryptomgr.notests' </dev/null |
	sed -u 's/\r//' | tee "$job/console" | sed -un '/^guest status/,$!p'
status=$(sed -n 's/^guest status //p' "$job/console")
[[ $status ]] || exit 125
sed -n '/^guest status/,$s/^file //p' "$job/console" | base64 -d | gunzip | cpio --quiet -idu --no-preserve-owner -D "$work"
exit "$status"
