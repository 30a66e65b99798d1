package advice

import "mpitrace/trace"

// A way reaches a goal on one layer. The first that fits a job is taken, and an empty condition fits all.
type way struct {
	library  string
	layer    trace.Layer
	provider string // of OFI, or the BTL of ob1 that leads to other hosts
	over     medium // of the devices that are given

	// set has assignments, with the placeholders of [placeholders]. without has the variables that
	// would defeat them, which are named if the job has them.
	set, without string
	remark       string
}

const (
	ob1, ucx, ofi    = trace.LayerOB1, trace.LayerUCX, trace.LayerOFI
	psm2, ch3, mrail = trace.LayerPSM2, trace.LayerCH3, trace.LayerMRail

	ob1OverTCP    = "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp"
	vader         = "(vader is shared memory, and Open MPI 5 also calls it sm)"
	noLocal       = "MPIR_CVAR_NOLOCAL MPIR_CVAR_NO_LOCAL MPICH_NOLOCAL MPICH_NO_LOCAL MVP_NOLOCAL MVP_NO_LOCAL"
	otherProvider = "I_MPI_OFI_PROVIDER MPIR_CVAR_OFI_USE_PROVIDER MVP_OFI_USE_PROVIDER " +
		"OMPI_MCA_mtl_ofi_provider_include OMPI_MCA_opal_common_ofi_provider_include"
)

// ways has the goals whose settings depend on the layer. Tests run them on the installed libraries.
var ways = map[Goal][]way{
	UseSharedMemory: {
		{layer: ob1, set: "OMPI_MCA_btl=self,vader,tcp", remark: vader},
		{library: openMPI, layer: ofi, set: ob1OverTCP, without: "OMPI_MCA_mtl", remark: vader},
		{library: intel, set: "I_MPI_FABRICS=shm:ofi", without: "I_MPI_SHM"},
		{library: mvapich2, set: "MV2_USE_SHARED_MEM=1"},
		{layer: ucx, without: "UCX_TLS " + noLocal},
		{layer: psm2, without: "PSM2_DEVICES"},
		{without: noLocal},
	},
	ProgressInBackground: {
		{layer: ob1, provider: "tcp", set: "OMPI_MCA_btl_tcp_progress_thread=1"},
		{library: intel, set: "I_MPI_ASYNC_PROGRESS=1"},
		{library: cray, set: "MPICH_ASYNC_PROGRESS=1"},
		{library: mvapich2, set: "MPICH_ASYNC_PROGRESS=1 MV2_ENABLE_AFFINITY=0"},
		{library: mpich, set: "MPIR_CVAR_ASYNC_PROGRESS=1"},
	},
	UseInterfaces: {
		{layer: ob1, set: "OMPI_MCA_btl_tcp_if_include={}", without: "OMPI_MCA_btl_tcp_if_exclude"},
		{layer: ucx, set: "UCX_NET_DEVICES={}"},
		{layer: ofi, provider: "tcp", set: "FI_TCP_IFACE={first}"},
		{layer: ofi, provider: "sockets", set: "FI_SOCKETS_IFACE={first}"},
		{layer: ofi, provider: "verbs", set: "FI_VERBS_IFACE={first}"},
		{layer: ofi, provider: "psm3", set: "PSM3_NIC={first}"},
		{layer: ch3, set: "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE={first}"},
	},
	AvoidInterfaces: {
		// The setting replaces a default that leaves out loopback.
		{layer: ob1, set: "OMPI_MCA_btl_tcp_if_exclude=lo,{}", without: "OMPI_MCA_btl_tcp_if_include"},
	},
	UsePorts: {
		{layer: ob1, provider: "openib", set: "OMPI_MCA_btl_openib_if_include={}", without: "OMPI_MCA_btl_openib_if_exclude"},
		{layer: ucx, set: "UCX_NET_DEVICES={}"},
		{layer: ofi, provider: "verbs", set: "FI_VERBS_DEVICE_NAME={adapter}"},
		{layer: ofi, provider: "psm3", set: "PSM3_NIC={adapter}"},
		{layer: ofi, provider: "cxi", set: "FI_CXI_DEVICE_NAME={adapters}"},
		{layer: psm2, set: "HFI_UNIT={unit}"},
		{layer: mrail, set: "MV2_IBA_HCA={adapter:adapter} MV2_NUM_HCAS={count}"},
	},
	AvoidPorts: {
		{layer: ob1, provider: "openib", set: "OMPI_MCA_btl_openib_if_exclude={}", without: "OMPI_MCA_btl_openib_if_include"},
	},
	UseAllRails: {
		{layer: ob1, provider: "openib", set: "OMPI_MCA_btl_openib_if_include={}", without: "OMPI_MCA_btl_openib_if_exclude"},
		{layer: ob1, over: nic, set: "OMPI_MCA_btl_tcp_if_include={}", without: "OMPI_MCA_btl_tcp_if_exclude OMPI_MCA_btl_tcp_bandwidth*"},
		// Over TCP, older versions of UCX send even large messages on the eager lanes.
		{layer: ucx, over: nic, set: "UCX_NET_DEVICES={} UCX_MAX_RNDV_RAILS={count} UCX_MAX_EAGER_RAILS={count}"},
		{layer: ucx, set: "UCX_NET_DEVICES={} UCX_MAX_RNDV_RAILS={count}"},
		{layer: psm2, set: "PSM2_MULTIRAIL=1", without: "HFI_UNIT"},
		{layer: mrail, set: "MV2_IBA_HCA={adapter:adapter} MV2_NUM_HCAS={count}"},
		{layer: ofi, provider: "psm3", set: "PSM3_MULTIRAIL=1", without: "PSM3_NIC"},
		{library: intel, set: "I_MPI_MULTIRAIL=1", without: "FI_TCP_IFACE FI_VERBS_IFACE FI_VERBS_DEVICE_NAME", remark: "(it spreads a host's ranks over the rails)"},
		{library: cray, without: "MPICH_OFI_NIC_POLICY"},
		{
			library: mpich, layer: ofi, set: "MPIR_CVAR_CH4_OFI_MAX_NICS={count} MPIR_CVAR_CH4_OFI_ENABLE_MULTI_NIC_STRIPING=1",
			without: "FI_TCP_IFACE FI_VERBS_IFACE FI_VERBS_DEVICE_NAME",
		},
	},
	UseRDMA: {
		{library: openMPI, over: verbs, set: "OMPI_MCA_pml=ucx UCX_NET_DEVICES={}", without: "UCX_TLS"},
		{library: openMPI, over: omniPath, set: "OMPI_MCA_pml=cm OMPI_MCA_mtl=psm2"},
		{library: openMPI, set: "OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi FI_PROVIDER={provider}", without: otherProvider},
		{layer: ofi, over: verbs, set: "FI_PROVIDER=verbs FI_VERBS_DEVICE_NAME={adapter}", without: otherProvider},
		{layer: ofi, set: "FI_PROVIDER={provider}", without: otherProvider},
		{layer: ucx, over: verbs, set: "UCX_NET_DEVICES={}", without: "UCX_TLS"},
		{layer: ucx, remark: "use a build of the library on libfabric, with FI_PROVIDER={provider}"},
		{layer: ch3, remark: "use a build of the library on UCX or libfabric: this one has only TCP"},
	},
	FallBackToTCP: {
		// One-sided calls choose their layer apart from messages.
		{library: openMPI, set: ob1OverTCP + " OMPI_MCA_osc=^ucx"},
		{layer: ofi, set: "FI_PROVIDER=tcp", without: otherProvider},
		{layer: ucx, set: "UCX_TLS=tcp,sm,self", without: "UCX_NET_DEVICES"},
	},
	WaitLongerForAcks: { // four times the default; the number of retries is at its most already
		{layer: ob1, provider: "openib", set: "OMPI_MCA_btl_openib_ib_timeout=22"},
		{layer: ucx, set: "UCX_RC_TIMEOUT=4s"},
		{layer: ofi, provider: "psm3", set: "PSM3_QP_TIMEOUT=2147483"},
		{layer: mrail, set: "MV2_DEFAULT_TIME_OUT=22"},
	},
	MoreReceiveBuffers: {
		{layer: ucx, set: "UCX_IB_RX_QUEUE_LEN=16383"},
		{layer: ofi, provider: "verbs", set: "FI_OFI_RXM_MSG_RX_SIZE=4096"},
		{layer: mrail, set: "MV2_SRQ_SIZE=4096"},
	},
	EagerLimit: {
		{layer: ob1, provider: "openib", set: "OMPI_MCA_btl_openib_eager_limit={}"},
		{layer: ob1, set: "OMPI_MCA_btl_tcp_eager_limit={}"},
		{layer: ucx, set: "UCX_RNDV_THRESH={}"},
		{layer: ofi, provider: "verbs", set: "FI_OFI_RXM_BUFFER_SIZE={}"},
		{layer: ofi, provider: "psm3", set: "PSM3_MQ_RNDV_NIC_THRESH={}"},
		{layer: ofi, provider: "cxi", set: "FI_CXI_RDZV_THRESHOLD={}"},
		{layer: psm2, set: "PSM2_MQ_RNDV_HFI_THRESH={}"},
		{layer: ch3, set: "MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE={}"},
		{layer: mrail, set: "MV2_IBA_EAGER_THRESHOLD={} MV2_VBUF_TOTAL_SIZE={}"},
	},
}

// providersOver has the providers of libfabric that hand their traffic to another layer, whose settings then hold.
var providersOver = map[string]trace.Layer{"mlx": ucx, "ucx": ucx, "psm2": psm2}

// possibleLayers has what a library may run on, for when its choice is unknown.
var possibleLayers = map[string][]trace.Layer{
	openMPI: {ob1, ucx, ofi}, mpich: {ucx, ofi}, mvapich: {ucx, ofi}, mvapich3: {ucx, ofi},
	mvapich2: {mrail}, intel: {ofi}, cray: {ofi},
}
