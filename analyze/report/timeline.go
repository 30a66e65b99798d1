package report

// Timeline says where the time went, in the stretches that the report has as Held. Seconds are summed
// over ranks unless a field says otherwise, and moments are seconds from the start of the job.
type Timeline struct {
	// Seconds is the time that the history covers, and MPISeconds the part of it spent in calls.
	// Both leave out MPI_Init and calls that never returned, and a run of failed polls is not MPI time.
	Seconds    float64 `json:"seconds"`
	MPISeconds float64 `json:"mpi_seconds"`
	// PollingSeconds is the part of Seconds that runs of failed polls span, with what lay between the polls.
	PollingSeconds float64 `json:"polling_seconds"`
	// HelperSeconds is the time in calls of threads beside each rank's main one. It is in Sites and
	// Sizes, and in no other figure.
	HelperSeconds float64 `json:"helper_seconds"`
	// Waiting is the part of MPISeconds before the partner had arrived. The rest is transfer.
	Waiting Waiting `json:"waiting"`
	// ClockError bounds how far apart two hosts' aligned clocks may be. It is zero on one host, and
	// -1 when the calls do not tie all hosts together.
	ClockError float64 `json:"clock_error_seconds"`

	Sites  []SiteTime `json:"sites"`  // by time, the most first
	Sizes  []SizeTime `json:"sizes"`  // by function, site and size
	Ranks  []RankTime `json:"ranks"`  // in order of rank
	Causes []Cause    `json:"causes"` // the thousand greatest, the greatest first
	// Codes sums all causes over the ranks, the greatest first.
	Codes []CodeTime `json:"codes"`
	Links []Link     `json:"links"` // in order of hosts
	// CriticalPath is the chain of work that decided when the job ended, in order of time. A long
	// chain is thinned to a bounded number of legs.
	CriticalPath []Leg   `json:"critical_path"`
	Traffic      Traffic `json:"traffic"`

	Clocks *Clocks `json:"-"`
}

// Waiting splits waiting time by what was waited for.
type Waiting struct {
	Seconds      float64 `json:"seconds"` // the sum of the next three
	LateSender   float64 `json:"late_sender"`
	LateReceiver float64 `json:"late_receiver"`
	Collective   float64 `json:"collective"`
	// Unblamed is the part of Seconds that is charged to no one: start-up, and waits within the clock error.
	Unblamed float64 `json:"unblamed"`
}

// SiteTime sums the calls of one function from one place. Calls, Bytes and Seconds are exact even
// where history was dropped.
type SiteTime struct {
	Call    string  `json:"call"`
	Site    string  `json:"site"`
	Calls   uint64  `json:"calls"`
	Bytes   uint64  `json:"bytes"`
	Seconds float64 `json:"seconds"`
	// OpenSeconds is the part of Seconds in calls that had not returned.
	OpenSeconds float64 `json:"open_seconds"`
	// HeldSeconds is the part of Seconds that the history covers, and Waiting is a part of that.
	HeldSeconds float64 `json:"held_seconds"`
	Waiting     float64 `json:"waiting"`
}

// SizeTime sums the calls of one function from one place whose sizes lie between two powers of two.
// The size of a receive is what arrived, and that of a wait is the sum of what it completed.
type SizeTime struct {
	Call string `json:"call"`
	Site string `json:"site"`
	// SizeClass is bits.Len64 of a call's bytes.
	SizeClass int `json:"size_class"`
	// Datatype is the constructor of a derived type with gaps. Calls that differ in it have a row each.
	Datatype string  `json:"datatype,omitempty"`
	Calls    uint64  `json:"calls"`
	Bytes    uint64  `json:"bytes"`
	Seconds  float64 `json:"seconds"`
	Waiting  float64 `json:"waiting"`
	// Transfer is the distribution of one call's seconds, with its waiting taken out.
	Transfer Quantiles `json:"transfer"`
	// Bandwidth is the bytes per second of the median call. It is zero for a call that only begins
	// or ends a transfer.
	Bandwidth float64 `json:"bandwidth"`
}

// Quantiles describes a distribution, to within 4%.
type Quantiles struct {
	Min    float64 `json:"min"`
	P10    float64 `json:"p10"`
	P25    float64 `json:"p25"`
	Median float64 `json:"median"`
	P75    float64 `json:"p75"`
	P90    float64 `json:"p90"`
	Max    float64 `json:"max"`
}

// RankTime is the time of one rank.
type RankTime struct {
	Rank       int32   `json:"rank"`
	Seconds    float64 `json:"seconds"`
	MPISeconds float64 `json:"mpi_seconds"`
	Waiting    float64 `json:"waiting"`
	Caused     float64 `json:"caused"`   // the waiting of others that is charged to it
	Critical   float64 `json:"critical"` // its time on the critical path
}

// Cause is code that made other ranks wait, directly or through a chain of waits: what Rank did
// before its Call at Site, or with Inside, that call itself.
type Cause struct {
	Rank    int32   `json:"rank"`
	Call    string  `json:"call"`
	Site    string  `json:"site"`
	Inside  bool    `json:"inside"`
	Seconds float64 `json:"seconds"`
}

// Code names the code, as in "the code before MPI_Allreduce at main (app.c:12)".
func (c Cause) Code() string {
	if c.Inside {
		return c.Name()
	}
	return "the " + c.Name()
}

// Name is Code without an article, for a table.
func (c Cause) Name() string {
	name := c.Call
	if c.Site != "" {
		name += " at " + c.Site
	}
	if c.Inside {
		return name
	}
	return "code before " + name
}

// CodeTime is the waiting that one piece of code caused on all ranks. Its Cause is the rank that caused most.
type CodeTime struct {
	Cause
	Ranks int     `json:"ranks"` // that caused any
	Total float64 `json:"total_seconds"`
	// Excess is nil unless the analysis was asked for it.
	Excess *Excess `json:"-"`
}

// Excess is the function in which the rank of a Cause spent most beyond the median of its peers.
type Excess struct {
	Function       string
	Name           string // with its line
	Seconds, Peers float64
}

// Link sums the point-to-point messages of 32 KiB or more from one host to another, or to itself,
// whose transfer the receiver sat through. A transfer runs from when both sides had begun it.
type Link struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
	// Seconds is the time during which at least one of them was under way.
	Seconds float64 `json:"seconds"`
}

// Leg is a stretch of the critical path that runs on one rank.
type Leg struct {
	Rank int32   `json:"rank"`
	From float64 `json:"from"`
	To   float64 `json:"to"`
}

// Traffic is the matrix of what was sent in messages, one-sided calls and collectives with per-peer
// sizes. Each row and column stands for RanksPerBin ranks, so that there are at most 128 of them.
type Traffic struct {
	RanksPerBin int        `json:"ranks_per_bin"`
	Bytes       [][]uint64 `json:"bytes"` // by sender, then receiver
	Messages    [][]uint64 `json:"messages"`
}
