package trace

import "time"

// PartID names what one agent wrote: one job on one host.
type PartID uint64

// Host is an agent's snapshot of one job on one host.
type Host struct {
	Part    PartID  `json:"part"`
	Job     string  `json:"job"`      // the launcher's name for the job or step
	JobSize int     `json:"job_size"` // size of MPI_COMM_WORLD, or zero while unknown
	Name    string  `json:"name"`
	Machine Machine `json:"machine"`
	// User and BatchJob are as the job's environment has them.
	User     string `json:"user,omitempty"`
	BatchJob string `json:"batch_job,omitempty"`
	// StallAfter is the threshold that the job was recorded with.
	StallAfter time.Duration `json:"stall_after"`

	// At is when the snapshot was taken. The reader moves it on to the last Pulse that confirmed
	// the snapshot, and keeps the written value in Taken.
	At    Time `json:"at"`
	Taken Time `json:"-"`
	// Pulse is the host's last heartbeat, or nil. The reader sets it.
	Pulse *Pulse `json:"-"`
	// Liveness is what the reader found, or else what a merge did.
	Liveness Liveness `json:"-"`
	// Continues has, for each rank that this agent took over with its ledger, the first chunk of
	// history that it wrote. Earlier agents' chunks from that one on are written again.
	Continues map[int32]uint32 `json:"continues,omitempty"`

	// Attached is set for ranks that ran without mpitrace, whose calls are unknown.
	Attached *Attached `json:"attached,omitempty"`

	Placement *Placement `json:"placement,omitempty"`
	// Launch is set in a snapshot that has no ranks, and comes from where the launcher ran.
	Launch *Launch `json:"launch,omitempty"`
	// Preflight and Probe are set by "mpitrace preflight", whose hosts have no ranks.
	Preflight *Preflight `json:"preflight,omitempty"`
	Probe     *HostTest  `json:"probe,omitempty"`

	Final bool `json:"final,omitempty"` // the agent ended in good order after it
	// Clock has samples from the start of the job to At, thinned to a bounded number.
	Clock []ClockSample `json:"clock"`

	Setups  []Setup  `json:"setups,omitempty"`
	Ranks   []*Rank  `json:"ranks,omitempty"`
	Comms   []*Comm  `json:"comms,omitempty"`
	Sites   []Site   `json:"sites,omitempty"`
	Network *Network `json:"network,omitempty"`
	Profile *Profile `json:"profile,omitempty"`
	// MemoryLimits has those that bind its ranks, mostly one.
	MemoryLimits []MemoryLimit `json:"memory_limits,omitempty"`
	Load         *Load         `json:"load,omitempty"`
	// Suspensions has, in order, the spans within which a rank was stopped or frozen.
	Suspensions []Suspension `json:"suspensions,omitempty"`
	// Problems says what went wrong with the recording, such as a full disk.
	Problems []string `json:"problems,omitempty"`

	valid       validator
	networkLogs []chunk
	sampleLogs  []chunk
	signatures  []*Signature // those that Requests and Ledgers share, until they are validated
}

// MostSuspensions bounds Host.Suspensions.
const MostSuspensions = 64

// Suspension runs from when all ranks were last seen to run, until they were seen to run again.
type Suspension struct {
	From Time `json:"from"`
	To   Time `json:"to"`
}

// Attached is what "mpitrace attach" knows of a job beside its ranks. One host tells for all.
type Attached struct {
	OtherJobs int      `json:"other_jobs,omitempty"` // of the same launcher or batch job
	Unreached []string `json:"unreached,omitempty"`  // says for each host why it gave no answer
}

// ClockSample ties a host's Time to its wall clock, which may be off, drift or step.
type ClockSample struct {
	At   Time  `json:"at"`
	Wall int64 `json:"wall"` // nanoseconds since 1970
}

// Machine describes a host's hardware and kernel.
type Machine struct {
	CPUModel string `json:"cpu_model,omitempty"`
	CPUs     int    `json:"cpus,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
	Arch     string `json:"arch,omitempty"`
	// Boot is equal for hosts that share a kernel, and so share its cores.
	Boot string `json:"boot,omitempty"`
}

// Setup is the MPI library and the settings of a rank. The ranks of a host mostly share one.
type Setup struct {
	Library string `json:"library"` // "Open MPI", "MPICH", "MVAPICH", "Intel MPI" or "Cray MPICH"
	Version string `json:"version,omitempty"`
	ABI     string `json:"abi"`            // "openmpi", "mpich" or "standard"
	Path    string `json:"path,omitempty"` // of the library
	// Settings has the MPI and fabric variables of the environment, without secrets and without
	// those that the launcher assigns.
	Settings map[string]string `json:"settings,omitempty"`
	// Transport is as observed. TransportInUse adds what the settings tell.
	Transport Transport `json:"transport,omitzero"`
}

// Pulse is a host's heartbeat: all that the watcher reads until a stall is likely.
type Pulse struct {
	Part PartID `json:"part"`
	Job  string `json:"job"`
	Host string `json:"host"`
	At   Time   `json:"at"`
	// Interval is the time until the next pulse.
	Interval time.Duration `json:"interval"`
	// Snapshot is the At of the host's latest snapshot, which holds as of this pulse.
	Snapshot Time `json:"snapshot"`

	JobSize int `json:"job_size"`
	Ranks   int `json:"ranks"` // that have attached
	Alive   int `json:"alive"`
	// Quiet is how long no call has returned and no payload has moved on the host. It does not
	// count time during which a rank or the agent was suspended.
	Quiet time.Duration `json:"quiet"`
	// LongestWait is how long the thread that has waited longest has been in a call or polling.
	LongestWait time.Duration `json:"longest_wait"`
	Suspended   bool          `json:"suspended,omitempty"`
	Final       bool          `json:"final,omitempty"`
	// Gathering says that evidence, such as stacks or source lines, is on its way to a later snapshot.
	Gathering bool `json:"gathering,omitempty"`
	// MemoryPermille is how much of their limit the ranks hold, in thousandths.
	MemoryPermille int `json:"memory_permille,omitempty"`
	// Handles is the most handles and requests that one rank holds.
	Handles int `json:"handles,omitempty"`

	// AgentPID and Boot tell a reader on the same machine whether the agent still runs.
	AgentPID int    `json:"agent_pid"`
	Boot     string `json:"boot"`
	// RankPIDs has some of the ranks that are alive, which tell the same of the job. Uptime is the
	// host's, and tells these processes from later ones with their numbers.
	RankPIDs []int         `json:"rank_pids,omitempty"`
	Uptime   time.Duration `json:"uptime,omitempty"`
	// Replaces has the parts of the killed agents that this one follows.
	Replaces []PartID `json:"replaces,omitempty"`
}

// Run is what the command that wraps the launcher knows. A job under "mpitrace exec" has little of it.
type Run struct {
	Version string `json:"version"`         // of mpitrace
	Program string `json:"program"`         // the launcher's name; arguments may hold secrets
	Hosts   string `json:"hosts,omitempty"` // that the launcher was given, with spaces between
	Start   int64  `json:"start"`           // nanoseconds since 1970
	End     int64  `json:"end,omitempty"`
	Status  int    `json:"status,omitempty"`
	// Deadline is when a time limit is due, and DeadlineBy whose it is: "Slurm" or "timeout".
	Deadline   int64  `json:"deadline,omitempty"`
	DeadlineBy string `json:"deadline_by,omitempty"`
	SignalAt   int64  `json:"signal_at,omitempty"`
	// Signal is the one that ended the launcher, or that mpitrace was sent.
	Signal        string `json:"signal,omitempty"`
	KilledOnStall bool   `json:"killed_on_stall,omitempty"`
	// NoOutput says why Outputs can have none.
	Outputs  []Output `json:"outputs,omitempty"`
	NoOutput string   `json:"no_output,omitempty"`
}
