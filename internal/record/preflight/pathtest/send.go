package pathtest

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

const (
	smallSize, offloadedSize, bulkSize = 32, 64 << 10, 1 << 20

	// A stage begins no message after stageTime, and gives up at crawlTime on one that loss holds up.
	stageTime, crawlTime = 120 * time.Millisecond, 500 * time.Millisecond
	// bulkTime spans some ticks of the clock by which the kernel times a socket.
	bulkTime = 25 * time.Millisecond
	// A path is dead after deadBackoff timeouts in a row, and deadTime with nothing acknowledged.
	deadBackoff, deadTime = 2, 700 * time.Millisecond
	lookInterval          = 50 * time.Millisecond
)

// Each attempt to connect is a new one, as the kernel repeats a lost SYN only after a second.
var dialTimes = []time.Duration{100 * time.Millisecond, 200 * time.Millisecond, 700 * time.Millisecond}

var (
	errDead   = errors.New("nothing is acknowledged")
	errGaveUp = errors.New("the answer takes too long")
)

// Run tests the path from an address of this host to a Listener. A test that ends early, but is not
// Dead, has met loss or a peer that does not answer.
func Run(from netip.Addr, to netip.AddrPort, secret Secret, withBulk bool) trace.PathTest {
	test := trace.PathTest{To: to}
	conn, err := dial(from, to)
	if err != nil {
		test.Unopened, test.NoARP = "no answer", failsARP(to.Addr())
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			test.Unopened = errno.Error()
		}
		return test
	}
	defer conn.Close()
	_ = conn.SetLinger(0) // a dead path would keep the socket for minutes
	s := &sender{conn: conn, test: &test}
	if !s.greet(secret) || !s.stage(&test.Small, smallSize, 32, 0) {
		return test
	}
	test.MSS = s.info().Snd_mss
	if s.stage(&test.FullSize, max(test.MSS, smallSize), 48, 0) && s.stage(&test.Offloaded, offloadedSize, 12, 0) && withBulk {
		if lost, _ := test.Lost(); lost < 2 { // else its rate would only tell of the loss
			s.stage(&test.Bulk, bulkSize, 8, bulkTime)
		}
	}
	return test
}

func dial(from netip.Addr, to netip.AddrPort) (_ *net.TCPConn, err error) {
	for _, timeout := range dialTimes {
		dialer := net.Dialer{Timeout: timeout, LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))}
		var conn net.Conn
		if conn, err = dialer.Dial("tcp", to.String()); err == nil {
			return conn.(*net.TCPConn), nil
		}
	}
	return nil, err
}

func failsARP(address netip.Addr) bool {
	table, _ := netlink.NeighList(0, netlink.FAMILY_ALL) // an interrupted dump is still of use
	return slices.ContainsFunc(table, func(n netlink.Neigh) bool {
		return n.IP.Equal(address.AsSlice()) && n.State&(netlink.NUD_FAILED|netlink.NUD_INCOMPLETE) != 0
	})
}

type sender struct {
	conn *net.TCPConn
	test *trace.PathTest
}

// info has zero in the fields that an old kernel lacks.
func (s *sender) info() (info unix.TCPInfo) {
	if raw, err := s.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if read, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				info = *read
			}
		})
	}
	return info
}

func (s *sender) greet(secret Secret) bool {
	nonce, proof := make([]byte, nonceSize), make([]byte, proofSize)
	rand.Read(nonce)
	err := s.exchange(slices.Concat(nonce, secret.proof("sender", s.test.To, nonce)), proof)
	switch {
	case errors.Is(err, errDead):
		s.test.Small = trace.Stage{Size: nonceSize + proofSize, Sent: 1, Lost: 1, Dead: true}
	case errors.Is(err, errGaveUp):
	case err != nil || !hmac.Equal(proof, secret.proof("listener", s.test.To, nonce)):
		s.test.Unopened = "what answers there is not the probe"
	default:
		return true
	}
	return false
}

// stage sends so many messages and for so long, if stageTime allows. It reports whether the test can go on.
func (s *sender) stage(stage *trace.Stage, size, count uint32, least time.Duration) bool {
	message, clock := make([]byte, size), make([]byte, answerSize)
	binary.BigEndian.PutUint32(message, size)
	stage.Size = size
	start, first := time.Now(), s.info()
	last := first
	var err error
	for err == nil && (stage.Sent < count || stage.Took < least) && (stage.Took < stageTime || stage.Sent < 2 && stage.Lost == 0) {
		sent := time.Now()
		err = s.exchange(message, clock)
		if took := time.Since(sent); err == nil && took <= cmp.Or(stage.Fastest, took) {
			stage.Fastest = took
			if stage == &s.test.Small { // the peer read its clock at some time between
				ahead := int64(binary.BigEndian.Uint64(clock)) - sent.UnixNano()
				s.test.Ahead = min(ahead, max(ahead-int64(took), 0))
			}
		}
		now := s.info()
		if now.Total_retrans > last.Total_retrans {
			stage.Lost++
		}
		stage.Sent, stage.Took, last = stage.Sent+1, time.Since(start), now
	}
	// What arrived twice was not lost: its acknowledgement was, or came late.
	resent, twice := last.Total_retrans-first.Total_retrans, last.Dsack_dups-first.Dsack_dups
	stage.Lost = min(stage.Lost, resent-min(twice, resent))
	stage.Dead = errors.Is(err, errDead)
	stage.Sending = time.Duration(max(int64(last.Busy_time-first.Busy_time)-int64(last.Rwnd_limited-first.Rwnd_limited), 0)) * time.Microsecond
	return err == nil
}

// exchange sends a message and reads its answer. Only the kernel's timeouts make a path dead, so a
// peer that lacks CPU never does.
func (s *sender) exchange(message, answer []byte) error {
	start, first := time.Now(), s.info()
	moved, acked := start, first.Bytes_acked
	oneSegment := len(message) <= int(s.test.MSS)
	for len(answer) > 0 {
		_ = s.conn.SetDeadline(time.Now().Add(lookInterval))
		var n int
		var err error
		if len(message) > 0 {
			n, err = s.conn.Write(message)
			message = message[n:]
		} else {
			n, err = s.conn.Read(answer)
			answer = answer[n:]
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		info := s.info()
		moves := info.Bytes_acked > acked
		if moves {
			moved, acked = time.Now(), info.Bytes_acked
		}
		// What the host's own link refuses counts as unsent, and never times out. No window holds up one segment.
		refused := oneSegment && info.Unacked == 0 && info.Notsent_bytes > 0
		switch {
		case (info.Backoff >= deadBackoff || refused) && time.Since(moved) >= deadTime:
			return errDead
		case time.Since(start) > patience, moves && info.Backoff == 0 && info.Total_retrans > first.Total_retrans && time.Since(start) > crawlTime && s.test.Bulk.Size == 0:
			return errGaveUp
		}
	}
	return nil
}
