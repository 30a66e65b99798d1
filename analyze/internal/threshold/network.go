package threshold

import "time"

// Connections that have stopped.
const (
	// KernelTick is the coarsest step of the times that the kernel keeps for a socket.
	KernelTick = 10 * time.Millisecond
	// DelayedAck is the longest that Linux holds an acknowledgement back.
	DelayedAck = 200 * time.Millisecond
	// SmallPacket is a payload that fits every path, and is never offloaded.
	SmallPacket = 1200
	// FullSegments is so many segments' worth of data that some were surely of full size.
	FullSegments = 16
	// SnapshotSkew is how far apart the snapshots of two hosts may be.
	SnapshotSkew = 2 * time.Second
	// EndAfterFailure is how soon after a connection failed a rank must end, to have ended of it.
	EndAfterFailure = 3 * time.Second
	// SimultaneousOpen bounds how long two ranks that connect to each other at once keep the spare attempt.
	SimultaneousOpen = 500 * time.Millisecond
)

// Loss. Shares are of all segments sent, retransmissions included.
const (
	// LossyShare is more than TCP loses in finding the rate of its path.
	LossyShare = 0.01
	// ManyLost segments can't be chance. FewLost are enough if they cost RepeatedTimeouts or LossyTime,
	// as those of small messages do.
	ManyLost, FewLost = 200, 5
	RepeatedTimeouts  = 2
	LossyTime         = time.Second
	// An outage lasts OutageTime. OutageBackoff timeouts in a row take most of that, from Linux's least of 200 ms.
	OutageTime, OutageBackoff = 2 * time.Second, 3
	// MostResent is the share at which every other segment needed a second attempt. TCP slows down
	// long before a full queue drops that many.
	MostResent = 1.0 / 3
	// OffloadedPackets are enough to tell that none of them passes.
	OffloadedPackets = 8
	// A connection clears its host if it sent CleanSegments, of which a lossy one would lose 20 or
	// more, and lost a share that is CleanFactor times less.
	CleanSegments, CleanFactor = 2000, 10
	// FatalLossShare is the part of a job's life that loss must have taken, to be why it ran out of time.
	FatalLossShare = 1.0 / 3
)

// Slow links, rails and transports. Rates are held against other paths of the same run.
const (
	// BulkBytes take a connection past slow start, so that its rate is that of the path.
	BulkBytes = 2 << 20
	// SlowPathFactor is more than healthy paths differ by, and no more than a step from 40 to 10 Gb/s.
	SlowPathFactor = 4
	// A slow link holds data back throughout, and a receiver that lacks CPU only in fits.
	LimitedTime, LimitedByteShare = 500 * time.Millisecond, 1.0 / 3
	// BackloggedShare is the part of its sending time in which a flow must be seen with data waiting,
	// for the network to count as its limit throughout.
	BackloggedShare = 0.2
	// PortInUseBytes is more than management traffic puts through an RDMA port.
	PortInUseBytes = 64 << 20
	// SlowPortShare of its peers' rate is what a link has at most after losing lanes or a generation.
	SlowPortShare = 2.0 / 3
	// IdleRailFactor times fewer bytes than on the busy rail are only handshakes and small messages.
	IdleRailFactor = 20
	// Below LocalTCPBytes and LocalTCPSegments, ranks of a host use sockets only to find each other.
	LocalTCPBytes, LocalTCPSegments = 1 << 20, 1000
)
