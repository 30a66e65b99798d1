#!/usr/bin/env bash
# Soft-RoCE ports joined by cables, for the guest of vm.sh: real verbs and queue pairs, with no hardware.
#
#   rdma.sh rail N                  adds rail 0 or 1: rxe0 and rxe1, or rxe2 and rxe3, each on the NIC d0 to d3
#   rdma.sh shape PORT NETEM...     shapes what a port sends, as in "shape rxe0 loss 5%" or "shape rxe1 rate 8mbit"
#   rdma.sh down PORT               takes a port down
#   rdma.sh forget PORT             has a port look up its peer's address anew
#   rdma.sh heal                    undoes those three
#   rdma.sh mpirun ARGS...          two ranks over UCX, one at each end of the cables, by $RDMA_MPIRUN (mpirun)
#
# Rank 0 has the even ports, and rank 1 the odd ones, of the rails in $RDMA_RAILS (0, or 1, or 0,1).
# With UCX_TLS=tcp they use those ports' NICs. The launcher must be conda-forge's Open MPI 5:
# Debian's UCX 1.13, libfabric's verbs provider and the openib transport don't work on soft RoCE.
set -euo pipefail
[[ $HOSTNAME == guest ]] || { echo "rdma.sh: run this inside scripts/vm.sh" >&2 && exit 2; }

prepare() {
	modprobe -a rdma_rxe veth sch_netem
	sysctl -qw net.ipv6.conf.default.disable_ipv6=1 net.ipv4.conf.{all,default}.{accept_local=1,rp_filter=0,arp_ignore=1}
	ip -batch - <<<$'rule add pref 1000 table local\nrule del pref 0'
}

# Both ends' addresses are local, so rules send their packets down the cable and not through loopback.
add_rail() {
	local subnet=10.77.$1 first=$((2 * $1)) end n peer
	{
		echo "link add d$first type veth peer name d$((first + 1))"
		for end in 0 1; do
			n=$((first + end)) peer=$subnet.$((2 - end))
			echo "address add $subnet.$((end + 1))/24 dev d$n"
			echo "link set d$n up"
			echo "route add $peer dev d$n table 10$n"
			echo "rule add pref 10$n iif lo to $peer table 10$n"
		done
	} | ip -batch -
	for n in "$first" $((first + 1)); do rdma link add "rxe$n" type rxe netdev "d$n"; done
	chmod 666 /dev/infiniband/* # as udev would
	heal
}

heal() {
	local port peer address
	for port in /sys/class/infiniband/rxe*; do
		port=${port##*rxe}
		peer=10.77.$((port / 2)).$((2 - port % 2))
		tc qdisc del dev "d$port" root 2>/dev/null || true # it was not shaped
		ip link set "d$port" up
		ip route replace "$peer" dev "d$port" table "10$port"
		# Otherwise a fault would leave the next job a neighbour that is known or failed, by chance.
		read -r address <"/sys/class/net/d$((port ^ 1))/address"
		ip neighbour replace "$peer" lladdr "$address" dev "d$port" nud permanent
	done
}

launch() {
	local rails=${RDMA_RAILS:-0} device=rxe%d:1, rail even='' odd=''
	export OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any OMPI_MCA_btl=self
	export UCX_TLS=${UCX_TLS:-rc_v,ud_v,self} UCX_IB_GID_INDEX=1 UCX_IB_ROCE_LOCAL_SUBNET=y UCX_WARN_UNUSED_ENV_VARS=n
	# Leaving out what soft RoCE has no use for halves an emulated start.
	export OMPI_MCA_coll=basic,libnbc,self,tuned OMPI_MCA_osc=sm OMPI_MCA_mpi_yield_when_idle=1 PMIX_MCA_gds=hash
	export HWLOC_COMPONENTS=-linuxio,-pci,-opencl,-x86 UCX_MODULES=ib UCX_IB_RX_QUEUE_LEN=256 UCX_IB_RX_BUFS_GROW=256 UCX_IB_TX_BUFS_GROW=128
	[[ $UCX_TLS != tcp* ]] || device=d%d,
	for rail in ${rails//,/ }; do
		even+=${device/\%d/$((2 * rail))} odd+=${device/\%d/$((2 * rail + 1))}
	done
	exec "${RDMA_MPIRUN:-mpirun}" --allow-run-as-root --oversubscribe \
		-n 1 -x "UCX_NET_DEVICES=${even%,}" "$@" : -n 1 -x "UCX_NET_DEVICES=${odd%,}" "$@"
}

case ${1:-} in
rail)
	[[ -d /sys/module/rdma_rxe ]] || prepare
	add_rail "${2:?}"
	;;
shape) tc qdisc replace dev "d${2#rxe}" root netem limit 100000 "${@:3}" ;;
down) ip link set "d${2#rxe}" down ;;
forget) ip neighbour flush dev "d${2#rxe}" nud all ;;
heal) heal ;;
mpirun) launch "${@:2}" ;;
*) sed -n '2,13s/^# \?//p' "$0" ;;
esac
