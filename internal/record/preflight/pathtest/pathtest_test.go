package pathtest

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"
)

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	ours     = Secret("this run")
)

func listen(t *testing.T) *Listener {
	t.Helper()
	l, err := Listen(loopback, ours)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func TestAPeerPassesEveryStage(t *testing.T) {
	l := listen(t)
	if bound := l.socket.Addr().String(); bound != l.Address.String() {
		t.Errorf("it listens on %s, and not just on %s", bound, l.Address)
	}
	test := Run(loopback, l.Address, ours, true)
	if test.Dead() || test.Small.Fastest == 0 || test.FullSize.Size != test.MSS || test.Offloaded.Fastest == 0 {
		t.Errorf("got %+v", test)
	}
}

func TestAnotherRunIsNotAnswered(t *testing.T) {
	if test := Run(loopback, listen(t).Address, Secret("another run"), true); test.Unopened == "" || test.Small.Sent > 0 {
		t.Errorf("got %+v", test)
	}
}

func TestAGreetingIsGoodOnceAndForOneListener(t *testing.T) {
	l, nonce := listen(t), make([]byte, nonceSize)
	greeting := slices.Concat(nonce, ours.proof("sender", l.Address, nonce))
	answered := func(l *Listener) bool {
		conn, err := net.Dial("tcp", l.Address.String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = conn.Write(greeting)
		_, err = io.ReadFull(conn, make([]byte, proofSize))
		return err == nil
	}
	if other, first, second := answered(listen(t)), answered(l), answered(l); other || !first || second {
		t.Errorf("another listener answered: %t, its own: %t, and again: %t", other, first, second)
	}
}
