package threshold

// Stragglers, each held against the other ranks of its run.
const (
	// A straggler causes DelayOverWaiting times the waiting that it suffers, which ranks that take
	// turns do not, and DelayOfWorst of what the worst rank causes.
	DelayOverWaiting, DelayOfWorst = 1.5, 1.0 / 8
	// NearlyAsBusy is a little over half way from the usual rank's work to the busiest's. Such a rank
	// would be the next straggler.
	NearlyAsBusy = 0.55
	// HeldUpShare of the mean wait makes a rank one of those that wait.
	HeldUpShare = 0.25
	// Work that is shared out saves less than work that ends, which is said below SharedWorkMentioned of that.
	SharedWorkMentioned = 0.9
	// A lack of cores explains a straggler from RunDelayExplains of the loss on, and is worth a
	// mention from RunDelayMentioned on.
	RunDelayExplains, RunDelayMentioned = 0.75, 0.25
)

// Waits for the work of other ranks.
const (
	// A rank that waits for a message SerialWork times as long as it has worked takes turns with the sender.
	SerialWork = 32
	// Pause is the seconds for which a busy machine may hold a rank up once, with no sign of it.
	Pause = 0.25
	// A cause that accounts for LatenessExplained of what late ranks cost is the one to fix.
	LatenessExplained = 0.5
)

// Lack of cores. Run delay is the time in which a rank was ready to run and had no core.
const (
	// CompetingShare of its life in run delay is more than daemons and interrupts cause.
	CompetingShare = 0.15
	// BoundShare of the time in which it wanted a core is enough for a rank that is bound to a crowded
	// one: half of what each of two busy ranks on one core gets.
	BoundShare = 0.25
	// Without other ranks to explain it, the delay must be plainer: what a second busy thread on the
	// core causes in some two thirds of the run, and longer than a daemon's burst.
	DisplacedShare, DisplacedSeconds = 0.35, 1
	// Overload is the demand for each core that is beyond the error of the kernel's accounts.
	Overload = 1.05
)

// Derived datatypes.
const (
	// PackedSizeClass is the power of two below which a call's time is latency, and not packing.
	PackedSizeClass = 15
	// PackingFactor is more than the two extra copies of well-packed data cost.
	PackingFactor = 2.5
	// A rate is that of the quickest calls, which nothing disturbed. Where ranks lack cores few are.
	QuickestShare, QuickestShareIfStarved = 0.25, 0.02
	// RepeatedCalls make a rate. One slow call can have any cause.
	RepeatedCalls = 3
	// LongBlock is a page. Such blocks crawl only because the ranks lack cores.
	LongBlock = 4096
	// Without like contiguous calls, only blocks this short are suspected: within a host, and where
	// a network may be the limit.
	ShortBlock, ShortBlockOnNetwork = 1024, 64
	// The most that is expected then, in bytes per second, of a core, a host's memory and a network.
	// They are low for a cluster, and what the run shows of its machine lowers them further.
	CoreRate, MemoryRate, NetworkRate = 3e9, 30e9, 1e8
)
