package threshold

import "time"

// RDMA ports, whose counters include other jobs.
const (
	// RepeatedRetries with no payload after them are no chance, if they still go on. So are
	// RetriesBesideTraffic that began with the wait, on a port that carries other data.
	RepeatedRetries, RetriesBesideTraffic = 2, 4
	// RetryLimit is how often an adapter sends a packet again, at most, before it gives up.
	RetryLimit = 7
	// RetryPause is longer than libraries have an adapter wait for an answer.
	RetryPause = 5 * time.Second
	// LatestOnset is how long after a call began its retries may begin, or run out.
	LatestOnset = time.Minute
	// UnansweredFor is longer than a library puts off the acknowledgement of a datagram.
	UnansweredFor = 2 * time.Second
	// PortSampleLag is how much older than an event the sample before it may be.
	PortSampleLag = 2 * time.Second
	// RetryShare of all packets is costly, since each retry sends a whole window again.
	RetryShare = 0.0005
	// NotReadyShare of all packets is costly, since a sender pauses for about a millisecond at each refusal.
	NotReadyShare = 0.001
	// RDMAPacket is the largest payload of a packet, for ports that count only bytes or only packets.
	RDMAPacket = 4096
	// Two ports talk only to each other if one gets what the other sends to within MirrorShare.
	// Loss has a direction if OneWayFactor times less is missing in the other.
	MirrorShare, OneWayFactor = 0.001, 20
	// Retries are another job's if they went on OthersFactor times longer than the ranks transferred.
	OthersFactor = 20
	// WorstPortFactor is how far a port's share of retries must stand out, for it to be named alone.
	WorstPortFactor = 1.5
)
