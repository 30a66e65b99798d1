package trace

import (
	"fmt"
	"strconv"
	"strings"
)

// Pattern is the sequence of basic datatypes that a call's data repeats until its bytes are used up:
// its type signature, but for the length. Each has its name and size, as in "MPI_INT/4" or
// "2*MPI_INT/4 MPI_DOUBLE/8". It is empty if there is no data, or the sequence is unknown or too long.
type Pattern string

// TypeRun is adjacent elements of one basic datatype.
type TypeRun struct {
	Name        string
	Size, Count int64
}

// The bounds of a TypeRun, which keep sums of bytes from overflowing.
const (
	maxRuns      = 64
	maxBasicSize = 1 << 8
	maxRunCount  = 1 << 48
)

// PatternOf is the inverse of Runs.
func PatternOf(runs ...TypeRun) Pattern {
	parts := make([]string, len(runs))
	for i, run := range runs {
		if parts[i] = fmt.Sprintf("%s/%d", run.Name, run.Size); run.Count != 1 {
			parts[i] = fmt.Sprintf("%d*%s", run.Count, parts[i])
		}
	}
	return Pattern(strings.Join(parts, " "))
}

// Runs returns nil for a pattern that is empty or malformed.
func (p Pattern) Runs() (runs []TypeRun) {
	for part := range strings.FieldsSeq(string(p)) {
		count, basic, counted := strings.Cut(part, "*")
		if !counted {
			count, basic = "1", part
		}
		name, size, _ := strings.Cut(basic, "/")
		run := TypeRun{Name: name, Size: numberUpTo(size, maxBasicSize), Count: numberUpTo(count, maxRunCount)}
		if run.Size == 0 || run.Count == 0 || len(runs) == maxRuns {
			return nil
		}
		runs = append(runs, run)
	}
	return runs
}

// numberUpTo returns zero for text that is no number in range.
func numberUpTo(text string, limit int64) int64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n > 0 && n <= limit {
		return n
	}
	return 0
}

// Patterns is what the data of a call consists of.
type Patterns struct {
	// Data goes with Bytes, unless that stands in for RecvBytes. With MPI_IN_PLACE it is that of
	// the receive buffer, where others receive from there.
	Data Pattern `json:"data,omitempty"`
	// RecvData goes with RecvBytes, or with TargetBytes.
	RecvData Pattern `json:"recv_data,omitempty"`
	// TargetBytes is the size of a one-sided call's data by its target count and datatype.
	TargetBytes int64 `json:"target_bytes,omitempty"`
	// PeerData goes with SendSizes and then RecvSizes, in a w collective.
	PeerData []Pattern `json:"peer_data,omitempty"`
}

// The keys of a signature's fields.
const (
	keyData = 1 + iota
	keyRecvData
	keyTargetBytes
	keyPeerData
)

// pattern is a field without references, since most signatures have one and some programs never repeat a signature.
func (w *dictionaryWriter) pattern(key uint64, p Pattern) {
	if p != "" {
		w.unsigned(key, uint64(len(p)))
		w.data = append(w.data, p...)
	}
}

func (w *dictionaryWriter) patterns(p *Patterns) {
	w.pattern(keyData, p.Data)
	w.pattern(keyRecvData, p.RecvData)
	if p.TargetBytes != 0 {
		w.field(keyTargetBytes, func(value *dictionaryWriter) { value.signed(p.TargetBytes) })
	}
	if len(p.PeerData) > 0 {
		w.field(keyPeerData, func(value *dictionaryWriter) {
			writeList(value, p.PeerData, func(value *dictionaryWriter, each *Pattern) { value.name(string(*each)) })
		})
	}
}

func (p *Patterns) read(key uint64, value *dictionaryReader) {
	switch key {
	case keyData:
		p.Data = Pattern(defused(string(value.data)))
	case keyRecvData:
		p.RecvData = Pattern(defused(string(value.data)))
	case keyTargetBytes:
		p.TargetBytes = value.signed()
		validSize(&p.TargetBytes)
	case keyPeerData:
		p.PeerData = readList(value, 1, func(value *dictionaryReader, each *Pattern) { *each = Pattern(value.name()) })
	}
}
