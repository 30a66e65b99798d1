package rdmafault

import "regexp"

// Complaint is what a line of an MPI library says about a transfer that it gave up.
type Complaint uint8

// The complaints, the vaguest first.
const (
	// TimedOut may also be said of TCP, or of a peer that makes no MPI call.
	TimedOut Complaint = iota + 1
	NoAnswer
	NoBuffer
	// BadRequest is a transfer that an adapter refused, as for memory that is not registered.
	BadRequest
)

// complaints has the words of UCX, Open MPI, MVAPICH, libfabric's providers and libibverbs. In
// "completion with error 12", the number is that of enum ibv_wc_status. On RoCE, ibv_create_ah times out
// when the peer's kernel does not answer for its address.
var complaints = []struct {
	words *regexp.Regexp
	means Complaint
}{
	{regexp.MustCompile(`(?i)(RNR|receive-no-ready|receiver not ready) retry (count(er)? )?exceeded|RNR_RETRY_EXC|completion with error 13\b`), NoBuffer},
	{regexp.MustCompile(`(?i)transport retry count(er)? exceeded|RETRY EXCEEDED ERROR|InfiniBand retry count between|WC_RETRY_EXC_ERR|` +
		`completion with error 12\b|unresponsive receiver \(|error - UNDELIVERABLE|ibv_create_ah.*Connection timed out`), NoAnswer},
	{regexp.MustCompile(`(?i)local (protection|length) (error|on)|remote (access|invalid request|operation) (error|on)|completion with error (1|4|9|10|11)\b`), BadRequest},
	{regexp.MustCompile(`(?i)endpoint timeout|UD endpoint .*timeout`), TimedOut},
}

// Complained returns the most definite complaint in some lines, and the first line that makes it.
// It is zero if there is none.
func Complained[Line ~string](lines []Line) (complaint Complaint, said Line) {
	for _, line := range lines {
		for _, c := range complaints {
			if c.words.MatchString(string(line)) {
				if c.means > complaint {
					complaint, said = c.means, line
				}
				break
			}
		}
	}
	return complaint, said
}
