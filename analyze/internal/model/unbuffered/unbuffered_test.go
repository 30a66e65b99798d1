package unbuffered_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/trace"
)

// message is a blocking send and its blocking receive.
type message struct {
	from, to int32
	sendCall uint64
	ticket   unbuffered.Ticket
}

// play gives a replay a random run in which receives come some time after their sends. It returns the
// message of each call of each rank.
func play(random *rand.Rand, ranks int, replay *unbuffered.Replay) [][]*message {
	program, origin := make([][]*message, ranks), &trace.Signature{}
	var buffered []*message
	for sends := random.IntN(100); sends > 0 || len(buffered) > 0; {
		if sends > 0 && (len(buffered) == 0 || random.IntN(12) == 0) {
			pair := random.Perm(ranks)
			m := &message{from: int32(pair[0]), to: int32(pair[1]), sendCall: uint64(len(program[pair[0]]))}
			m.ticket = replay.Add(m.from, unbuffered.Need{Call: m.sendCall, Until: unbuffered.Later, Peer: m.to, Origin: origin, Send: true})
			program[m.from], buffered, sends = append(program[m.from], m), append(buffered, m), sends-1
			continue
		}
		m := buffered[0]
		call := uint64(len(program[m.to]))
		if replay.Posted(m.from, m.ticket, call); replay.Lags(m.from, m.sendCall) {
			replay.Add(m.to, unbuffered.Need{Call: call, Until: m.sendCall, Peer: m.from, Origin: origin})
		}
		program[m.to], buffered = append(program[m.to], m), buffered[1:]
	}
	replay.Finish()
	return program
}

// hangs runs a program in which a send and its receive can only return together.
func hangs(program [][]*message) bool {
	for moved := true; moved; {
		moved = false
		for _, calls := range program {
			if len(calls) == 0 {
				continue
			}
			if m := calls[0]; program[m.from][0] == m && program[m.to][0] == m {
				program[m.from], program[m.to], moved = program[m.from][1:], program[m.to][1:], true
			}
		}
	}
	return len(slices.Concat(program...)) > 0
}

func TestACycleIsFoundJustIfTheProgramHangsWithoutBuffers(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(1000) {
		ranks := 2 + int(seed%5)
		replay := unbuffered.New(ranks)
		want := hangs(play(rand.New(rand.NewPCG(seed, 1)), ranks, replay))
		if outcomes[want]++; (len(replay.Cycles) > 0) != want {
			t.Fatalf("seed %d: cycles %v, and that it hangs is %t", seed, replay.Cycles, want)
		}
		for _, cycle := range replay.Cycles {
			for i, link := range cycle {
				if link.Peer != cycle[(i+1)%len(cycle)].Rank || link.Send && replay.Unsafe(link.Rank) == nil {
					t.Fatalf("seed %d: link %d of %v", seed, i, cycle)
				}
			}
		}
	}
	if min(outcomes[true], outcomes[false]) < 100 {
		t.Errorf("the programs are too much alike: %v", outcomes)
	}
}
