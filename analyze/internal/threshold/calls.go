package threshold

import (
	"time"
)

// The ends of ranks.
const (
	// EndedTogether is how close the ends of ranks are that one signal or one statement has ended.
	EndedTogether = 250 * time.Millisecond
	// KillGrace is longer than launchers wait between a polite signal and SIGKILL.
	KillGrace = 3500 * time.Millisecond
	// BeforeSignal is how long before the last rank one must end, not to have ended of the job's signal.
	BeforeSignal = 2 * time.Second
	// A job that ends from BeforeDeadline before its time limit to AfterDeadline after it has ended of
	// that limit. Slurm looks every 30 s, and waits as long again before SIGKILL.
	BeforeDeadline, AfterDeadline = 2 * time.Second, 90 * time.Second
	// LauncherPause is less than the quarter second that Open MPI 5 leaves between a death and its kills.
	LauncherPause = 100 * time.Millisecond
	// KillLoop is the time in which a launcher signals all ranks of a host.
	KillLoop = 2 * time.Millisecond
	// UnusualPause is how many times its mean a rank's time between calls must be to stand out. That
	// mean needs UsualPauseCalls.
	UnusualPause, UsualPauseCalls = 5, 4
)

// Waiting and polling.
const (
	// SetUpGrace is what MPI gets to start up or shut down, however soon a job counts as stalled.
	SetUpGrace = 5 * time.Second
	// A wait means something once messages under way have had time to arrive: after SettleStopped in
	// a job that has stopped, and after SettleRunning while other ranks may yet send.
	SettleStopped, SettleRunning = time.Second, 5 * time.Second
	// PollGap is how long after its last poll a thread still counts as polling.
	PollGap = 2500 * time.Millisecond
	// EndlessPolls in a row are more than a program makes that only looks for messages now and then.
	EndlessPolls = 100_000
	// WorkPerPoll is the CPU time between polls from which a thread counts as computing.
	WorkPerPoll = 50 * time.Microsecond
	// DensePoll is the most CPU time for each poll, in nanoseconds, of a loop that does little but poll.
	DensePoll = 5000
	// BriefCall is a time, in nanoseconds, too short for a call to take the blame for a wait.
	BriefCall = 1000
)

// Messages.
const (
	// EagerMessage is a size that every library sends without the help of the receiver.
	EagerMessage = 1 << 10
	// LargeMessage is the size from which a transfer takes long enough to give a rate.
	LargeMessage = 32 << 10
	// InstantMessage is a size that crosses a host in no time, beside the length of a stall.
	InstantMessage = 1 << 20
	// BestLatency is the time, beside that of its bytes at SlowByte each, in which a network delivers
	// a message at least once in a run. Both are in nanoseconds.
	BestLatency, SlowByte = int64(time.Millisecond), 10
)
