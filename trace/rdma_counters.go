package trace

// CounterMeaning is what a counter of an RDMA port counts, whatever its driver calls it.
type CounterMeaning string

// The meanings of counters. The sender is the end that made the request, which for an RDMA read is
// the end that gets the data.
const (
	BytesSent       CounterMeaning = "bytes-sent"
	BytesReceived   CounterMeaning = "bytes-received"
	PacketsSent     CounterMeaning = "packets-sent"
	PacketsReceived CounterMeaning = "packets-received"

	LinkDamage   CounterMeaning = "link-damage"   // bits or packets arrived corrupt
	LinkRepaired CounterMeaning = "link-repaired" // the link itself sent a frame again, and nothing was lost
	LinkFlap     CounterMeaning = "link-flap"     // the link went down, or was trained again
	Discarded    CounterMeaning = "discarded"     // the port dropped a packet, for no fault of its own link
	Congestion   CounterMeaning = "congestion"    // the fabric asked for less; busy ports do that in health

	AckTimeout       CounterMeaning = "ack-timeout"       // the sender got no answer, and tried again
	Resent           CounterMeaning = "resent"            // packets that the sender sent again
	RetriesExhausted CounterMeaning = "retries-exhausted" // the sender gave up
	GapReported      CounterMeaning = "gap-reported"      // the sender learnt that a packet was missed
	GapSeen          CounterMeaning = "gap-seen"          // the receiver missed a packet
	Duplicate        CounterMeaning = "duplicate"         // the receiver got a packet again: its answer was lost or late

	PeerNotReady      CounterMeaning = "peer-not-ready"      // the sender was told that the receiver has no buffer (RNR)
	NotReady          CounterMeaning = "not-ready"           // the receiver had no buffer
	NotReadyExhausted CounterMeaning = "not-ready-exhausted" // the sender gave up on such a receiver

	// RequestFailed is a work request that ended in an error of any cause, even a peer's exit.
	RequestFailed CounterMeaning = "request-failed"
)

// IsTraffic tells the counters of traffic from those of trouble.
func (m CounterMeaning) IsTraffic() bool {
	return m == BytesSent || m == BytesReceived || m == PacketsSent || m == PacketsReceived
}

// MeaningOf returns what the counter of an RDMA port counts, or "" if that is not known. The name is
// enough: where a driver gives one another meaning, it is not recorded.
func MeaningOf(counter string) CounterMeaning { return counterMeanings[counter] }

var counterMeanings = map[string]CounterMeaning{
	// The InfiniBand port counters, in counters/ of mlx4, mlx5, hfi1 and others.
	"port_xmit_data":                  BytesSent,
	"port_rcv_data":                   BytesReceived,
	"port_xmit_packets":               PacketsSent,
	"port_rcv_packets":                PacketsReceived,
	"symbol_error":                    LinkDamage,
	"port_rcv_errors":                 LinkDamage,
	"local_link_integrity_errors":     LinkDamage,
	"link_downed":                     LinkFlap, // also of soft RoCE
	"link_error_recovery":             LinkFlap,
	"port_xmit_discards":              Discarded,
	"excessive_buffer_overrun_errors": Discarded,
	"port_xmit_constraint_errors":     Discarded,
	"port_rcv_constraint_errors":      Discarded,
	"port_rcv_switch_relay_errors":    Discarded,
	"port_rcv_remote_physical_errors": Discarded, // marked bad by a switch: another link damaged it
	"port_xmit_wait":                  Congestion,

	// mlx5, and Broadcom's own build of bnxt_re
	"rx_icrc_encapsulated":           LinkDamage,
	"local_ack_timeout_err":          AckTimeout,
	"roce_adp_retrans_to":            AckTimeout,
	"roce_adp_retrans":               Resent,
	"req_transport_retries_exceeded": RetriesExhausted,
	"packet_seq_err":                 GapReported,
	"implied_nak_seq_err":            GapReported,
	"out_of_sequence":                GapSeen,
	"duplicate_request":              Duplicate, // also of soft RoCE
	"rnr_nak_retry_err":              PeerNotReady,
	"out_of_buffer":                  NotReady,
	"req_rnr_retries_exceeded":       NotReadyExhausted,
	"req_cqe_error":                  RequestFailed,
	"resp_cqe_error":                 RequestFailed,
	"req_cqe_flush_error":            RequestFailed,
	"resp_cqe_flush_error":           RequestFailed, // also receives still posted as a queue pair closes
	"np_ecn_marked_roce_packets":     Congestion,
	"rp_cnp_handled":                 Congestion,

	// Soft RoCE (rxe)
	"sent_pkts":              PacketsSent,
	"rcvd_pkts":              PacketsReceived,
	"send_err":               Discarded,
	"completer_retry_err":    AckTimeout, // also rises for a retry after a gap
	"retry_exceeded_err":     RetriesExhausted,
	"rcvd_seq_err":           GapReported,
	"out_of_seq_request":     GapSeen,
	"rcvd_rnr_err":           PeerNotReady,
	"send_rnr_err":           NotReady,
	"retry_rnr_exceeded_err": NotReadyExhausted,

	// EFA, whose names for traffic bnxt_re has too
	"tx_bytes":                    BytesSent,
	"rx_bytes":                    BytesReceived,
	"tx_pkts":                     PacketsSent,
	"rx_pkts":                     PacketsReceived,
	"rx_drops":                    Discarded,
	"retrans_pkts":                Resent,
	"retrans_timeout_events":      AckTimeout,
	"unresponsive_remote_events":  AckTimeout,
	"impaired_remote_conn_events": Congestion, // a connection's rate was cut
	"rdma_read_wr_err":            RequestFailed,
	"rdma_write_wr_err":           RequestFailed,

	// Omni-Path (hfi1). These count verbs alone: PSM2 and OPX retry in the rank, unseen.
	"RcTimeOut": AckTimeout,
	"RcResend":  Resent,
	"SeqNak":    GapReported,
	"RcSeqNak":  GapSeen,
	"RcDupRew":  Duplicate,
	"RnrNak":    PeerNotReady,
	"PktDrop":   Discarded,
	"TxWait":    Congestion, // of all traffic

	// Slingshot (cxi): the adapter's telemetry, then the files of its retry handler.
	"hni_sts_tx_ok_octets":    BytesSent,
	"hni_sts_rx_ok_octets":    BytesReceived,
	"hni_pcs_uncorrected_cw":  LinkDamage,
	"hni_llr_tx_replay_event": LinkRepaired,
	"hni_llr_rx_replay_event": LinkRepaired,
	"pct_spt_timeouts":        AckTimeout,
	"pct_sct_timeouts":        AckTimeout,
	"pct_no_tct_nacks":        Congestion, // many senders have used up a table of the receiver
	"pct_no_trs_nacks":        Congestion,
	"pct_no_mst_nacks":        Congestion,
	"pct_retry_srb_requests":  Congestion, // these two follow such a refusal as well as a loss,
	"pct_bad_seq_nacks":       Congestion, // which only the timeouts tell
	"connections_cancelled":   RetriesExhausted,
	"pkts_cancelled_u":        RetriesExhausted, // unordered packets have no connection
}
