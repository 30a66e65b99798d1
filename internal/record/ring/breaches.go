package ring

import (
	"bytes"
	"sync/atomic"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

func (r *Reader) breachesOfRank() []shm.Breach {
	return r.header.Breaches[:min(int(atomic.LoadUint32(&r.header.Breach_count)), len(r.header.Breaches))]
}

// breaches returns the rules that the rank has reported as broken.
func (r *Reader) breaches(reported []shm.Breach) (all []trace.Breach) {
	for _, raw := range reported {
		rule, _, _ := bytes.Cut(raw.Rule[:], []byte{0})
		all = append(all, trace.Breach{
			Rule: string(bytes.ToValidUTF8(rule, nil)), Call: r.side(raw.Call), Other: r.side(raw.Other),
			Values: raw.Values, Count: raw.Count, First: r.clock.at(raw.First),
		})
	}
	return all
}

func (r *Reader) side(raw shm.Side) *trace.Signature {
	if raw.Function == 0 {
		return nil
	}
	return &r.convert(&shm.Signature{Site: raw.Site, Comm: raw.Comm, Function: uint16(raw.Function), Peer: raw.Peer}).Signature
}
