package agent

import (
	"crypto/sha256"
	"fmt"
	"net"
	"strings"
	"time"

	"mpitrace/shim/shm"
)

const (
	// jobMark parts the address of a recording's socket from what a job's socket adds to it.
	jobMark = "/"
	// referralTimeout is how long an agent without a job waits for one more rank to refer.
	referralTimeout = 100 * time.Millisecond
)

func isJobAddress(address string) bool { return strings.Contains(address, jobMark) }

// refer answers a rank at the recording's socket with the address of its job's, which it first
// shows to prepare.
func refer(connection *net.UnixConn, prepare func(address string)) {
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(firstRankTimeout))
	memory, err := receiveMemory(connection)
	if err != nil {
		_, _ = fmt.Fprint(connection, err)
		return
	}
	defer memory.Close()
	address := fmt.Sprintf("%s%s%.8x", connection.LocalAddr(), jobMark, sha256.Sum256([]byte(memory.Hello.Job)))
	prepare(address)
	_, _ = fmt.Fprintf(connection, shm.Referral, address) // if it is gone, no rank comes
}

// claimJob refers ranks until one's job has no agent yet, and returns the socket of that job.
func claimJob(ofRecording *net.UnixListener) (ofJob net.Listener, err error) {
	for timeout := firstRankTimeout; ofJob == nil; timeout = referralTimeout {
		_ = ofRecording.SetDeadline(time.Now().Add(timeout))
		connection, err := ofRecording.AcceptUnix()
		if err != nil {
			return nil, fmt.Errorf("no rank came that needs an agent: %w", err)
		}
		refer(connection, func(address string) {
			ofJob, _ = net.Listen("unix", address) // it fails if the job has an agent
		})
	}
	return ofJob, ofRecording.SetDeadline(time.Time{})
}
