package trace

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// Why a file gives no summary. Each completes a sentence about the file.
var (
	ErrForeign    = errors.New("is not a trace that this mpitrace reads")
	ErrDamaged    = errors.New("is damaged")
	ErrUnfinished = errors.New("is still being written, or was cut off")
	ErrNoSummary  = errors.New("has no summary")
)

// firstRead holds the summary of nearly any trace of one job.
const firstRead = 8 << 10

// ReadSummaries returns the summaries in a sealed trace, or in a file of summaries alone. It reads
// once or twice, and nothing else of the file: damage further on goes unnoticed.
func ReadSummaries(file io.ReaderAt, size int64) ([]Summary, error) {
	start, err := readRange(file, 0, min(size, firstRead))
	if err != nil {
		return nil, err
	}
	if err := checkPreamble(start); err != nil {
		return nil, err
	}
	offset := len(Preamble)
	h, err := headerAt(start, offset)
	if err == nil && h.kind == kindSeal {
		switch {
		case size < int64(h.to):
			return nil, ErrUnfinished
		case size > int64(h.to), size == int64(offset+headerSize): // traces were joined, or it is empty
			return nil, ErrNoSummary
		}
		offset += headerSize
		h, err = headerAt(start, offset)
	}
	offset += headerSize
	switch {
	case err != nil:
		return nil, err
	case h.kind != kindSummary:
		return nil, ErrNoSummary
	case !h.withinLimits():
		return nil, ErrDamaged
	case int64(offset)+int64(h.stored) > size:
		return nil, ErrUnfinished
	}
	stored := start[offset:]
	if len(stored) < int(h.stored) {
		if stored, err = readRange(file, int64(offset), int64(h.stored)); err != nil {
			return nil, err
		}
	}
	payload, err := (&chunk{header: h, file: fileInMemory(stored)}).read(nil)
	if err != nil {
		return nil, ErrDamaged
	}
	all, err := decodeSummaries(payload)
	if err != nil {
		return nil, ErrDamaged
	}
	return all, nil
}

func readRange(file io.ReaderAt, offset, size int64) ([]byte, error) {
	data := make([]byte, max(size, 0))
	switch n, err := file.ReadAt(data, offset); {
	case n == len(data):
		return data, nil
	case errors.Is(err, io.EOF):
		return nil, ErrUnfinished
	default:
		return nil, err
	}
}

func checkPreamble(start []byte) error {
	switch {
	case hasPreamble(start):
		return nil
	case len(start) < len(Preamble) && strings.HasPrefix(signature, string(truncated(start, len(signature)))):
		return ErrUnfinished
	}
	if _, intact := parseHeader(start[min(len(start), len(Preamble)):]); intact {
		return ErrDamaged
	}
	return ErrForeign
}

func headerAt(data []byte, offset int) (header, error) {
	if len(data) < offset+headerSize {
		return header{}, ErrUnfinished
	}
	h, intact := parseHeader(data[offset:])
	if !intact {
		return h, ErrDamaged
	}
	return h, nil
}

// What a SavedState takes at most, so that no file can use up the memory of a reader of many.
const (
	maxSavedState  = 16 << 20 // decompressed
	maxSavedChunks = 1 << 15
	maxSavedRanks  = 1 << 17
)

var errTooLarge = fmt.Errorf("%w, and is too large to sum up in passing: mpitrace merge adds one", ErrNoSummary)

// SavedState gathers the state of a trace from files that are open already. It is for summing up a
// trace that has no summary, and gives up at the first damage.
type SavedState struct {
	archive archive
	size    int64
}

// Add reads the state of a sealed trace or of a part's file, which may then be closed.
func (s *SavedState) Add(file io.ReaderAt, size int64, frozen bool) error {
	for offset := int64(0); offset < size; {
		start, err := readRange(file, offset, min(headerSize, size-offset))
		if err != nil {
			return err
		}
		if s.size += headerSize; s.size > maxSavedState || len(s.archive.chunks) > maxSavedChunks {
			return errTooLarge
		}
		if hasPreamble(start) {
			offset += int64(len(Preamble))
			continue
		}
		h, err := headerAt(start, 0)
		if err != nil {
			return err
		}
		if h.kind >= firstHistoryKind {
			return nil
		}
		if s.size += int64(max(h.size, h.stored)); s.size > maxSavedState {
			return errTooLarge
		}
		stored, err := readRange(file, offset+headerSize, int64(h.stored))
		if err != nil {
			return err
		}
		if !h.withinLimits() || checksum(stored) != h.checksum {
			return ErrDamaged
		}
		if frozen {
			h.flags |= flagFrozen
		}
		s.archive.chunks = append(s.archive.chunks, chunk{header: h, file: fileInMemory(stored)})
		offset += headerSize + int64(h.stored)
	}
	return nil
}

// Trace returns the trace of what was added. With unsealed, a host that did not end in good order
// counts as Silent: nothing is asked of whether it is alive.
func (s *SavedState) Trace(unsealed bool) (*Trace, error) {
	s.archive.dropRepeats()
	t := assemble(&s.archive, true)
	if len(t.Jobs) == 0 && len(t.Warnings) > 0 {
		return nil, ErrDamaged
	}
	ranks := 0
	for _, job := range t.Jobs {
		if ranks += job.Size; ranks > maxSavedRanks {
			return nil, errTooLarge
		}
		silent := map[PartID]Liveness{}
		for _, h := range job.Hosts {
			if unsealed && !h.Final {
				silent[h.Part] = Silent
			}
		}
		job.setLiveness(silent)
	}
	return t, nil
}
