package ring

import (
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// patternTable has the patterns that the rank has noted, by number.
type patternTable map[uint16]trace.Pattern

func (t *patternTable) add(number uint64, runs ...trace.TypeRun) {
	if *t == nil {
		*t = patternTable{}
	}
	if number > 0 && number <= shm.MaxPatterns && len(runs) <= shm.MaxRuns {
		(*t)[uint16(number)] = trace.PatternOf(runs...)
	}
}

func (t *patternTable) addBasic(note []uint64) {
	t.add(note[0], trace.TypeRun{Name: text(note[2:]), Size: int64(note[1]), Count: 1})
}

func (t *patternTable) addMixed(note []uint64) {
	var runs []trace.TypeRun
	for rest := note[1:]; len(rest) >= 2; rest = rest[2:] {
		basic := (*t)[uint16(rest[0])].Runs()
		if len(basic) != 1 {
			return
		}
		basic[0].Count = int64(rest[1])
		runs = append(runs, basic[0])
	}
	t.add(note[0], runs...)
}

func (t *patternTable) describe(s *trace.Signature, raw *shm.Signature) {
	s.Data, s.RecvData = (*t)[raw.Pattern], (*t)[raw.Recv_pattern]
	if s.Func.Info().Class == calls.OneSided {
		s.TargetBytes, s.RecvBytes = s.RecvBytes, 0
	}
}

// describePeers takes the patterns out of the sizes of a w collective.
func (t *patternTable) describePeers(s *trace.Signature) {
	if len(s.SendSizes)+len(s.RecvSizes) == 0 || !slices.Contains(s.Func.Info().Params, "types") {
		return
	}
	for _, sizes := range [...][]int64{s.SendSizes, s.RecvSizes} {
		for i, word := range sizes {
			var pattern trace.Pattern
			if word > 0 {
				pattern, sizes[i] = (*t)[uint16(word>>shm.PatternShift)], word&(1<<shm.PatternShift-1)
			}
			s.PeerData = append(s.PeerData, pattern)
		}
	}
}
