package trace

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"

	"mpitrace/trace/layout"
)

// maxRepeatedState is the size up to which a sealed trace has its state twice, first and last.
// Without its state a host's history is of no use, so one damaged byte must not lose it.
const maxRepeatedState = 8 << 20

// Merge writes the intact chunks of the sources as one sealed trace, each chunk once and the state
// first. It decodes nothing, and streams the history. The warnings are about damage; a file that
// cannot be read is an error, so that the sources may be deleted once it has succeeded. The trace
// keeps the liveness that is given for a part, or else the one that its source has. The summaries
// of the sources may no longer hold, so it has only those that are given.
func Merge(w io.Writer, sources []layout.File, liveness map[PartID]Liveness, summaries ...Summary) (warnings []string, err error) {
	return merge(w, sources, liveness, func(*archive) []Summary { return summaries })
}

// SumUp makes the summaries of a trace, which it must not close or keep.
type SumUp func(*Trace) []Summary

// MergeSummed is Merge with summaries that are made from just what the sealed trace will hold.
func MergeSummed(w io.Writer, sources []layout.File, liveness map[PartID]Liveness, sumUp SumUp) (warnings []string, err error) {
	return merge(w, sources, liveness, func(a *archive) []Summary {
		return sumUp(assemble(&archive{chunks: slices.Clone(a.chunks)}, false))
	})
}

func merge(w io.Writer, sources []layout.File, liveness map[PartID]Liveness, sumUp func(*archive) []Summary) (warnings []string, err error) {
	a, err := scanSources(sources, false)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, a.close()) }()
	if a.unread != nil {
		return nil, a.unread
	}
	if len(a.chunks) == 0 && len(a.warnings) > 0 {
		return nil, errors.New(a.warnings[0])
	}
	for i := range a.chunks {
		c := &a.chunks[i]
		if now, known := liveness[c.part]; known && c.kind == kindPulse {
			c.flags = c.flags&^livenessFlags | uint8(now)<<livenessShift
		}
	}
	var summed []byte
	if summaries := sumUp(a); len(summaries) > 0 {
		summed, _ = AppendSummaries(nil, summaries) // a trace of too many jobs goes without
	}
	chunks := sealOrder(slices.DeleteFunc(a.chunks, func(c chunk) bool { return c.kind == kindSummary }))

	seal := header{kind: kindSeal, to: Time(len(Preamble) + headerSize + len(summed) + sizeOf(chunks))}
	head := make([]byte, headerSize)
	seal.put(head)
	// A bufio.Writer keeps its first error, and returns it from every later call.
	out := bufio.NewWriterSize(w, 1<<20)
	_, _ = out.WriteString(Preamble)
	_, _ = out.Write(head)
	_, _ = out.Write(summed)
	var payload []byte
	for i := range chunks {
		c := &chunks[i]
		if payload, err = c.readStored(payload); err != nil {
			return nil, c.unreadable(err)
		}
		c.put(head)
		_, _ = out.Write(head)
		if _, err := out.Write(payload); err != nil {
			return nil, err
		}
	}
	return a.allWarnings(), out.Flush()
}

// sealOrder arranges chunks that are sorted by identity.
func sealOrder(chunks []chunk) []chunk {
	split, _ := slices.BinarySearchFunc(chunks, firstHistoryKind, func(c chunk, k kind) int { return cmp.Compare(c.kind, k) })
	state, history := chunks[:split], chunks[split:]
	slices.SortFunc(history, func(x, y chunk) int {
		return cmp.Or(cmp.Compare(x.part, y.part), cmp.Compare(x.to, y.to), compareIdentity(x, y))
	})
	if sizeOf(state) > maxRepeatedState {
		return chunks
	}
	return append(chunks, state...)
}

func sizeOf(chunks []chunk) int {
	size := 0
	for i := range chunks {
		size += headerSize + int(chunks[i].stored)
	}
	return size
}
