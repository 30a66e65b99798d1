#!/usr/bin/env bash
# lab.sh - a throw-away multi-host MPI cluster on one Linux machine, for testing mpitrace.
#
# A "host" is a network namespace with its own hostname, /etc/hosts and /dev/shm. Hosts h1..hN
# are wired by veth pairs to one bridge per rail, and the bridges live in a namespace of their
# own. Nothing is added to the machine's real network, no host has a route out or uses DNS, and
# the MPI launcher itself runs inside h1.
#
#     hN:eth0 (10.77.0.N) ---- hNr0 : br0 \  namespace
#     hN:eth1 (10.77.1.N) ---- hNr1 : br1 /  PREFIX-sw
#
# Needs root, iproute2, util-linux, nftables and ethtool.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

usage() {
	cat <<'USAGE'
usage: lab.sh [-p PREFIX] COMMAND [ARGS...]

  up N [RAILS]            create hosts h1..hN with RAILS interfaces each (default 1)
  down                    end every process left in the lab, then remove it
  agent HOST CMD...       ssh stand-in: CMD goes to a shell on HOST with a clean environment
  exec HOST|sw CMD...     run CMD on HOST (or the switch), keeping environment and directory
  mpirun FLAVOR ARGS...   launch from h1, ranks dealt round-robin over the hosts
                          FLAVOR: ompi4 ompi5 mpich4 mpich5 mvapich impi
  setenv HOST [K=V...]    replace HOST's login environment (no K=V: clear it)
  skew HOST SECONDS       shift CLOCK_MONOTONIC for whatever starts on HOST from now on
  fault KIND HOST [ARG]   break rail $LAB_RAIL (default 0) of HOST:
      offload [BYTES]       a TSO packet over BYTES (16000) wedges its connection for good
      gso                   every TSO packet is lost, so TCP crawls on retransmissions
                            (both stop with: exec HOST ethtool -K eth0 tso off gso off)
      mtu                   all hosts use MTU 9000 but HOST's switch port stays at 1500
                            (on rail 0 this can hang the launcher too: prefer rail 1)
      loss [PERCENT]        random loss of what HOST sends (5)
      partition             nothing passes to or from HOST
      firewall              HOST answers ping, and its TCP packets vanish
      slow [RATE]           limit both directions to RATE (100mbit)
      lottery [MBIT]        like a bond with one slow member: by its port numbers, a connection
                            gets MBIT (400) or 70% of it, so identical runs fall into two groups
  heal                    undo every fault and turn offloads back on

environment:
  LAB_PREFIX    namespace-name prefix, same as -p (mpilab)
  LAB_RUNDIR    where the lab's state directory goes (/run)
  LAB_TIMEOUT   seconds before mpirun is ended with status 124 or 137 (20)
  LAB_WRAP      words put before the launcher on h1, e.g. "mpitrace -o job.trace --"
  LAB_USER      run mpirun, LAB_WRAP and the ranks as this user, with no privilege (root)
  LAB_HOSTS     comma-separated hosts for mpirun (all)
  LAB_IFACES    comma-separated interfaces for MPI traffic (eth0; a list needs Open MPI or UCX)
  LAB_MPIRUN_<FLAVOR>   the launcher, e.g. LAB_MPIRUN_OMPI5=PREFIX/bin/mpirun (found on PATH)
USAGE
}

die() { echo "lab.sh: $*" >&2; exit 2; }

PREFIX=${LAB_PREFIX:-mpilab}
if [[ ${1:-} == -p ]]; then
	PREFIX=${2:?-p needs a prefix}
	shift 2
fi
[[ $PREFIX =~ ^[A-Za-z][A-Za-z0-9_]*$ ]] || die "prefix must be letters, digits and _, starting with a letter"
RUNDIR=${LAB_RUNDIR:-/run}
STATE=$RUNDIR/mpitrace-lab.$PREFIX
SELF=$(readlink -f "${BASH_SOURCE[0]}")
LOGIN_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
AS_USER=()
DOORMAN=

# load sets NHOSTS and NRAILS from the running lab.
load() {
	[[ -f $STATE/size ]] || die "lab '$PREFIX' is not up"
	read -r NHOSTS NRAILS <"$STATE/size"
}

# need_host refuses every name that is not one of this lab's hosts.
need_host() {
	[[ ${1:-} =~ ^h[1-9][0-9]*$ && -d $STATE/$1 ]] || die "no host '${1:-}' in lab '$PREFIX'"
}

# net NAME CMD... runs CMD in just the network namespace of a host or of the switch.
net() { ip netns exec "$PREFIX-$1" "${@:2}"; }

# new_ns records a namespace only once it is ours, so `down` never touches anyone else's.
new_ns() {
	ip netns add "$PREFIX-$1"
	echo "$PREFIX-$1" >>"$STATE/namespaces"
	net "$1" ip link set lo up
	# No IPv6 link-local addresses: they add chatter, and libfabric would offer them to peers.
	net "$1" sysctl -qew net.ipv6.conf.default.disable_ipv6=1
}

cmd_up() {
	local n=${1:-} rails=${2:-1} i r
	[[ $n =~ ^[1-9][0-9]{0,2}$ && $n -le 250 && $rails =~ ^[1-8]$ ]] || die "usage: up N(1-250) [RAILS(1-8)]"
	[[ ! -e $STATE ]] || die "lab '$PREFIX' is already up"
	mkdir -p "$STATE"
	trap cmd_down EXIT # leave nothing half-built
	mount -t tmpfs -o mode=755 "lab-$PREFIX" "$STATE" # holds the hosts' /dev/shm

	new_ns sw
	for ((r = 0; r < rails; r++)); do
		net sw ip link add "br$r" up type bridge
	done
	echo "127.0.0.1 localhost" >"$STATE/hosts"
	for ((i = 1; i <= n; i++)); do
		new_ns "h$i"
		mkdir "$STATE/h$i"
		mkdir -m 1777 "$STATE/h$i/shm"
		: >"$STATE/h$i/env"
		echo "10.77.0.$i h$i" >>"$STATE/hosts"
		for ((r = 0; r < rails; r++)); do
			net sw ip link add "h${i}r$r" type veth peer name "eth$r" netns "$PREFIX-h$i"
			net sw ip link set "h${i}r$r" master "br$r" up
			net "h$i" ip addr add "10.77.$r.$i/24" dev "eth$r"
			net "h$i" ip link set "eth$r" up
		done
	done
	printf '%s: files\n' passwd group hosts services protocols >"$STATE/nsswitch.conf"
	echo "nameserver 127.0.0.1" >"$STATE/resolv.conf" # for resolvers that ignore nsswitch

	# Launchers want one executable with no arguments of its own. Any user can read this copy.
	install -m 755 "$SELF" "$STATE/lab.sh"
	printf '#!%s\nLAB_RUNDIR=%q exec %q -p %q agent "$@"\n' "$BASH" "$RUNDIR" "$STATE/lab.sh" "$PREFIX" >"$STATE/rsh"
	mount -o remount,exec "$STATE"
	chmod 755 "$STATE/rsh"
	echo "$n $rails" >"$STATE/size"
	trap - EXIT
}

# reap NS ends, by pid, the processes in one of this lab's namespaces.
reap() {
	local pids _
	for _ in 1 2 3 4 5; do
		mapfile -t pids < <(ip netns pids "$1" 2>/dev/null)
		((${#pids[@]})) || return 0
		kill -KILL "${pids[@]}" 2>/dev/null || true
		sleep 0.1
	done
}

cmd_down() {
	local ns
	[[ -d $STATE ]] || return 0
	if [[ -f $STATE/namespaces ]]; then
		while read -r ns; do
			reap "$ns"
			ip netns del "$ns" || true
		done <"$STATE/namespaces"
	fi
	! mountpoint -q "$STATE" || umount -l "$STATE"
	rmdir "$STATE"
}

# enter HOST CMD... replaces this shell with CMD on HOST. `ip netns exec` also gives CMD a private
# mount namespace (and HOST's /sys/class/net), so the bind mounts are invisible from outside.
enter() {
	local host=$1 clock=()
	shift
	# The offset is from the machine's clock. Always set it, or a host reached from a skewed host
	# would inherit that skew.
	if [[ -e $STATE/skewed ]]; then
		clock=(--time "--monotonic=$(cat "$STATE/$host/skew" 2>/dev/null || echo 0)" --fork --kill-child)
	fi
	# shellcheck disable=SC2016
	exec ip netns exec "$PREFIX-$host" unshare --uts "${clock[@]}" sh -ec '
		state=$1 host=$2; shift 2
		echo "$host" >/proc/sys/kernel/hostname
		for f in hosts nsswitch.conf resolv.conf; do
			[ ! -e "/etc/$f" ] || mount --bind "$state/$f" "/etc/$f"
		done
		mount --bind "$state/$host/shm" /dev/shm
		exec "$@"' sh "$STATE" "$host" "$@"
}

cmd_exec() {
	load
	(($# >= 2)) || die "usage: exec HOST CMD..."
	[[ $1 != sw ]] || exec ip netns exec "$PREFIX-sw" "${@:2}"
	need_host "$1"
	enter "$@"
}

# Like ssh: skip options, join the words, hand them to a shell in $HOME, pass on no variables
# (but the lab's own job mark). So an LD_PRELOAD reaches a remote rank only if the launcher
# forwards it, as on a real cluster.
cmd_agent() {
	local login home
	load
	while [[ ${1:-} == -* ]]; do
		case $1 in -[oplFi]) shift ;; esac
		shift
	done
	(($# >= 2)) || die "usage: agent HOST CMD..."
	need_host "$1"
	((EUID == 0)) || call_host "$@"
	mapfile -t login <"$STATE/$1/env"
	home=$(getent passwd "$EUID" | cut -d: -f6)
	cd "$home"
	enter "$1" env -i HOME="$home" USER="$(id -un)" PATH="$LOGIN_PATH" ${LAB_JOB:+"LAB_JOB=$LAB_JOB"} \
		"${login[@]}" sh -c "${*:2}"
}

# Only root can enter a namespace, so for LAB_USER the lab plays sshd. call_host leaves a command
# and its pipes in a folder, and names that folder to answer_calls.
call_host() {
	local call feeder status
	call=$(mktemp -d "${LAB_DOOR:?only root and LAB_USER can reach other hosts}/call.XXXXXX")
	mkfifo "$call"/{in,out,err,status}
	printf '%s\n' "${*:2}" >"$call/command"
	echo "$1 $call" >"$LAB_DOOR/bell"
	cat <&0 >"$call/in" 2>/dev/null &
	feeder=$!
	cat "$call/err" >&2 &
	cat "$call/out"
	read -r status <"$call/status"
	kill "$feeder" 2>/dev/null || true
	exit "$status"
}

# answer_calls opens nothing that the user named until it has become that user.
answer_calls() {
	local host call login
	while read -r host call; do
		need_host "$host"
		mapfile -t login <"$STATE/$host/env"
		# shellcheck disable=SC2016
		enter "$host" "${AS_USER[@]}" env -i -C "$LAB_DOOR" HOME="$LAB_DOOR" USER="$LAB_USER" PATH="$LOGIN_PATH" \
			LAB_JOB="$LAB_JOB" LAB_DOOR="$LAB_DOOR" "${login[@]}" \
			sh -c 'sh "$1/command" <"$1/in" >"$1/out" 2>"$1/err"; echo $? >"$1/status"' sh "$call" </dev/null &
	done
}

# admit_user sets AS_USER to the words that drop to LAB_USER, and starts answering that user's calls.
admit_user() {
	local group
	group=$(id -g "$LAB_USER") || die "no user '$LAB_USER'"
	AS_USER=(setpriv "--reuid=$LAB_USER" "--regid=$group" --clear-groups)
	export LAB_DOOR=$STATE/door.$$ HOME=$STATE/door.$$ USER=$LAB_USER
	mkdir -m 700 "$LAB_DOOR"
	mkfifo "$LAB_DOOR/bell"
	exec 3<>"$LAB_DOOR/bell"
	chown "$LAB_USER" "$LAB_DOOR/bell" "$LAB_DOOR"
	answer_calls <&3 3<&- >/dev/null 2>&1 &
	DOORMAN=$!
	exec 3<&-
}

cmd_setenv() {
	local kv
	load
	need_host "${1:-}"
	for kv in "${@:2}"; do
		[[ $kv =~ ^[A-Za-z_][A-Za-z0-9_]*= ]] || die "'$kv' is not K=V"
	done
	for kv in "${@:2}"; do printf '%s\n' "$kv"; done >"$STATE/$1/env"
}

cmd_skew() {
	load
	need_host "${1:-}"
	[[ ${2:-} =~ ^-?[0-9]+$ ]] || die "usage: skew HOST WHOLE_SECONDS"
	echo "$2" >"$STATE/$1/skew"
	: >"$STATE/skewed"
}

cmd_mpirun() {
	local flavor=${1:-} var launcher root hosts h login wrap ifaces=${LAB_IFACES:-eth0} envs=() args=()
	load
	case $flavor in
	ompi4 | ompi5) launcher=$(command -v mpirun.openmpi || echo mpirun) ;;
	mpich4 | mpich5) launcher=$(command -v mpirun.mpich || echo mpiexec.hydra) ;;
	mvapich | impi) launcher=mpiexec.hydra ;;
	*) die "unknown flavor '$flavor'" ;;
	esac
	shift
	var=LAB_MPIRUN_${flavor^^}
	launcher=$(command -v "${!var:-$launcher}") || die "no launcher for $flavor: set $var"
	root=$(dirname "$(dirname "$launcher")")
	hosts=${LAB_HOSTS:-$(seq -s, -f 'h%g' "$NHOSTS")}
	for h in ${hosts//,/ }; do need_host "$h"; done

	# Every host sees the same cores, so binding is off: it would put all ranks on core 0.
	# Settings go in variables, so that flags in ARGS (and the caller's variables) can override them.
	case $flavor in
	ompi4 | ompi5)
		args=(--allow-run-as-root --host "$hosts" --map-by node:OVERSUBSCRIBE --bind-to none)
		envs=(OMPI_MCA_pml=ob1 "OMPI_MCA_btl_tcp_if_include=$ifaces" OMPI_MCA_mpi_yield_when_idle=1)
		if [[ $flavor == ompi4 ]]; then
			envs+=("OMPI_MCA_btl=tcp,vader,self" "OMPI_MCA_plm_rsh_agent=$STATE/rsh" OMPI_MCA_oob_tcp_if_include=eth0)
		else
			envs+=("OMPI_MCA_btl=tcp,sm,self" "PRTE_MCA_plm_ssh_agent=$STATE/rsh")
		fi
		;;
	mpich4 | mpich5 | mvapich)
		# MPICH 4.0 over UCX/TCP often hangs in MPI_Finalize with no fault set; MPICH 5 does not.
		args=(-launcher ssh -launcher-exec "$STATE/rsh" -hosts "$hosts" -iface eth0 -bind-to none)
		# UCX takes the hosts for one machine and would bypass the network through shared memory.
		envs=("UCX_TLS=tcp,self" "UCX_NET_DEVICES=$ifaces" FI_PROVIDER=tcp "FI_TCP_IFACE=${ifaces%%,*}")
		;;
	impi)
		args=(-bootstrap ssh -bootstrap-exec "$STATE/rsh" -hosts "$hosts" -iface eth0)
		envs=("I_MPI_ROOT=$root" I_MPI_PIN=0 I_MPI_PERHOST=1 FI_PROVIDER=tcp "FI_TCP_IFACE=${ifaces%%,*}"
			"FI_PROVIDER_PATH=$root/lib")
		# This also makes a binary built with MPICH load Intel's libmpi.so.12.
		export LD_LIBRARY_PATH=$root/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
		;;
	esac
	for h in "${envs[@]}"; do
		var=${h%%=*}
		[[ -v $var ]] || export "${h?}"
	done
	mapfile -t login <"$STATE/h1/env"
	read -ra wrap <<<"${LAB_WRAP:-}"
	# A launcher cut off from its hosts cannot end their ranks, and ranks spin. So every process of
	# this job carries a LAB_JOB mark, by which we find the stragglers.
	export LAB_JOB=$PREFIX.$$
	trap 'reap_job' EXIT
	[[ -z ${LAB_USER:-} ]] || admit_user
	(enter h1 "${AS_USER[@]}" env "${login[@]}" timeout --foreground -k 2 "${LAB_TIMEOUT:-20}" \
		"${wrap[@]}" "$launcher" "${args[@]}" "$@") || exit
}

# reap_job ends, by pid, the processes on the lab's hosts that carry this job's mark.
reap_job() {
	local i pid
	[[ -z $DOORMAN ]] || kill "$DOORMAN" 2>/dev/null || true
	for ((i = 1; i <= NHOSTS; i++)); do
		for pid in $(ip netns pids "$PREFIX-h$i"); do
			if grep -sqzxF "LAB_JOB=$LAB_JOB" "/proc/$pid/environ"; then
				kill -KILL "$pid" 2>/dev/null || true
			fi
		done
	done
}

# switch_rule PORT RULE... filters the frames entering the switch through PORT. Faults sit on the
# switch so that, as with real hardware, the sending host believes its packet has left.
switch_rule() {
	local port=$1 rule
	shift
	{
		echo "add table bridge lab"
		echo "add set bridge lab wedged { type ipv4_addr . inet_service . ipv4_addr . inet_service; flags dynamic; }"
		echo "add chain bridge lab faults { type filter hook forward priority 0; }"
		for rule; do echo "add rule bridge lab faults $port $rule"; done
	} | net sw nft -f -
}

# lottery WHERE DEV MBIT sends a connection to the slow class when bit 4 of its two ports differs.
lottery() {
	local ports
	net "$1" tc qdisc del dev "$2" root 2>/dev/null || true
	net "$1" tc qdisc add dev "$2" root handle 1: htb default 1
	net "$1" tc class add dev "$2" parent 1: classid 1:1 htb rate "${3}mbit" burst 128k cburst 128k quantum 60000
	net "$1" tc class add dev "$2" parent 1: classid 1:2 htb rate "$(($3 * 700))kbit" burst 128k cburst 128k quantum 60000
	for ports in 0x00100000 0x00000010; do
		net "$1" tc filter add dev "$2" parent 1: protocol ip u32 match u32 "$ports" 0x00100010 at 20 flowid 1:2
	done
}

cmd_fault() {
	local kind=${1:-} host=${2:-} arg=${3:-} rail=${LAB_RAIL:-0} port dev i
	local flow='ip saddr . tcp sport . ip daddr . tcp dport'
	load
	need_host "$host"
	[[ $rail =~ ^[0-7]$ && $rail -lt $NRAILS ]] || die "no rail '$rail'"
	[[ $arg =~ ^([0-9]+([kmg]bit)?)?$ ]] || die "bad argument '$arg'"
	port=${host}r$rail dev=eth$rail
	case $kind in
	offload)
		# veth hands TSO packets over unsegmented, so only they can exceed the MTU. Dropping just
		# those gives a crawl (see gso); a hang needs the connection to stay dead afterwards.
		switch_rule "iifname $port" "$flow @wedged counter drop" \
			"meta length gt ${arg:-16000} add @wedged { $flow } counter drop"
		;;
	firewall) switch_rule "iifname $port" "meta l4proto tcp counter drop" ;;
	gso) switch_rule "iifname $port" "meta length gt 1500 counter drop" ;;
	mtu)
		# veth and bridges exempt TSO packets from MTU checks; gso_max_segs 1 makes hosts send
		# real frames while ethtool still shows their offloads on.
		for ((i = 1; i <= NHOSTS; i++)); do
			net "h$i" ip link set "$dev" mtu 9000 gso_max_segs 1
			net sw ip link set "h${i}r$rail" mtu 9000
		done
		net sw ip link set "$port" mtu 1500
		;;
	loss) switch_rule "iifname $port" "numgen random mod 100 lt ${arg:-5} counter drop" ;;
	partition)
		switch_rule "iifname $port" "counter drop"
		switch_rule "oifname $port" "counter drop"
		;;
	slow)
		net "$host" tc qdisc replace dev "$dev" root tbf rate "${arg:-100mbit}" burst 128k latency 50ms
		net sw tc qdisc replace dev "$port" root tbf rate "${arg:-100mbit}" burst 128k latency 50ms
		;;
	lottery)
		[[ $arg =~ ^[0-9]*$ ]] || die "lottery takes a plain number of Mbit/s"
		lottery "$host" "$dev" "${arg:-400}"
		lottery sw "$port" "${arg:-400}"
		;;
	*) die "unknown fault '$kind'" ;;
	esac
}

cmd_heal() {
	local i r
	load
	net sw nft flush ruleset
	for ((i = 1; i <= NHOSTS; i++)); do
		for ((r = 0; r < NRAILS; r++)); do
			net "h$i" tc qdisc del dev "eth$r" root 2>/dev/null || true
			net sw tc qdisc del dev "h${i}r$r" root 2>/dev/null || true
			net "h$i" ip link set "eth$r" mtu 1500 gso_max_segs 65535
			net sw ip link set "h${i}r$r" mtu 1500
			net "h$i" ethtool -K "eth$r" tso on gso on >/dev/null
		done
		net "h$i" ip tcp_metrics flush all 2>/dev/null || true # forget cwnd and RTT learnt under the fault
	done
}

case ${1:-} in
agent) cmd_agent "${@:2}" ;;
up | down | exec | mpirun | setenv | skew | fault | heal)
	((EUID == 0)) || die "needs root"
	"cmd_$1" "${@:2}"
	;;
-h | --help | help) usage ;;
*) usage >&2; exit 2 ;;
esac
