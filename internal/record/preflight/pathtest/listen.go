// Package pathtest tries a TCP path with messages of growing sizes, and takes the kernel's word on
// what became of them.
//
// The sender opens with a nonce and its proof of the run's secret, and the listener answers with its own
// proof. From then on a message begins with its size, and is answered with the listener's wall clock.
package pathtest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	nonceSize, proofSize   = 16, sha256.Size
	headerSize, answerSize = 4, 8
	// patience is how long either end waits for one that is merely slow.
	patience = 5 * time.Second
)

// Secret is known to the probes of one run.
type Secret []byte

// proof is good for one role in one connection to one listener.
func (s Secret) proof(role string, listener netip.AddrPort, nonce []byte) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(role + " " + listener.String() + " "))
	mac.Write(nonce)
	return mac.Sum(nil)
}

// Listener answers the tests of those who know the secret.
type Listener struct {
	Address netip.AddrPort

	socket *net.TCPListener
	secret Secret
	nonces sync.Map // that have been used
}

// Listen binds a free port of just that address.
func Listen(address netip.Addr, secret Secret) (*Listener, error) {
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	if err != nil {
		return nil, err
	}
	l := &Listener{Address: netip.AddrPortFrom(address, socket.Addr().(*net.TCPAddr).AddrPort().Port()), socket: socket, secret: secret}
	go l.accept()
	return l, nil
}

// Close ends the listening.
func (l *Listener) Close() error { return l.socket.Close() }

func (l *Listener) accept() {
	for {
		switch conn, err := l.socket.AcceptTCP(); {
		case err == nil:
			go l.serve(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, until some connection ends
			time.Sleep(lookInterval)
		}
	}
}

func (l *Listener) serve(conn *net.TCPConn) {
	defer conn.Close()
	_ = conn.SetLinger(0) // a dead path would keep the socket for minutes
	if l.admit(conn) {
		buffer := make([]byte, 128<<10)
		for answer(conn, buffer) == nil {
		}
	}
}

func (l *Listener) admit(conn net.Conn) bool {
	greeting := make([]byte, nonceSize+proofSize)
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, err := io.ReadFull(conn, greeting)
	nonce := greeting[:nonceSize]
	if err != nil || !hmac.Equal(greeting[nonceSize:], l.secret.proof("sender", l.Address, nonce)) {
		return false
	}
	if _, replayed := l.nonces.LoadOrStore(string(nonce), true); replayed {
		return false
	}
	_, err = conn.Write(l.secret.proof("listener", l.Address, nonce))
	return err == nil
}

// answer takes one message, and keeps nothing of it.
func answer(conn net.Conn, buffer []byte) error {
	_ = conn.SetDeadline(time.Now().Add(2 * patience))
	n, err := io.ReadAtLeast(conn, buffer, headerSize)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(buffer)
	if size > bulkSize {
		return errors.New("no test has so large a message")
	}
	for left := int(size) - n; left > 0; left -= n {
		if n, err = conn.Read(buffer); err != nil {
			return err
		}
	}
	_, err = conn.Write(binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixNano())))
	return err
}
