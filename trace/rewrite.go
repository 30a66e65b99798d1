package trace

import "io"

// Editor changes what Rewrite has decoded. None of it has been validated, and Signatures are shared.
type Editor interface {
	Record(Record)
	// Calls gets the dictionary and the checkpoint of one chunk of events.
	Calls(calls []*Call, checkpoint []CommUse)
}

// Rewrite writes an unsealed copy of a trace from Open, one chunk at a time. Each is decoded, edited
// and encoded anew, so nothing passes that this release does not know. It also leaves out summaries,
// and the chunks that it cannot decode, which it counts.
func (t *Trace) Rewrite(w io.Writer, editor Editor) (unreadable int, err error) {
	liveness := map[PartID]Liveness{}
	for _, job := range t.Jobs {
		for _, h := range job.Hosts {
			liveness[h.Part] = h.Liveness
		}
	}
	if _, err := io.WriteString(w, Preamble); err != nil {
		return 0, err
	}
	var copied []byte
	for i := range t.archive.chunks {
		c := &t.archive.chunks[i]
		if c.kind == kindEvents {
			copied, err = c.rewriteEvents(copied[:0], editor)
		} else {
			copied, err = c.rewriteRecord(copied[:0], editor, liveness[c.part])
		}
		if err != nil {
			unreadable++
		} else if _, err := w.Write(copied); err != nil {
			return unreadable, err
		}
	}
	return unreadable, nil
}

// NewRecords returns an empty record of each kind that Rewrite copies.
func NewRecords() []Record {
	return []Record{new(Run), new(Host), new(Pulse), new(NetworkLog), new(SampleLog)}
}

func (c *chunk) rewriteRecord(dst []byte, editor Editor, liveness Liveness) ([]byte, error) {
	for _, record := range NewRecords() {
		if record.header().kind != c.kind {
			continue
		}
		if err := c.decode(record); err != nil {
			return dst, err
		}
		editor.Record(record)
		dst, err := AppendRecord(dst, record, c.part, c.serial)
		if err != nil {
			return dst, err
		}
		h, _ := parseHeader(dst)
		if h.flags = c.flags & flagFrozen; c.kind == kindPulse {
			h.flags |= uint8(liveness) << livenessShift
		}
		h.put(dst)
		return dst, nil
	}
	return dst, nil
}

func (c *chunk) rewriteEvents(dst []byte, editor Editor) ([]byte, error) {
	data, err := c.read(nil)
	if err != nil {
		return dst, err
	}
	content, err := c.splitEvents(data)
	if err != nil {
		return dst, err
	}
	var reader columnReader
	events := make([]Event, c.events)
	if !reader.start(content.columns, content.calls, len(events)) || !reader.read(events) {
		return dst, errMalformed
	}
	h := header{
		kind: kindEvents, flags: c.flags & flagAfterGap, part: c.part,
		rank: c.rank, serial: c.serial, events: c.events, from: c.from, to: c.to,
	}
	var counts []CommUse
	if r := c.reader(content.checkpoint); c.flags&flagCheckpoint != 0 {
		if read := r.commUses(); !r.failed {
			counts, h.flags = read, h.flags|flagCheckpoint
		}
	}
	editor.Calls(content.calls, counts)

	checkpoint, dictionary := newDictionaryWriter(), newDictionaryWriter()
	if h.flags&flagCheckpoint != 0 {
		writeList(&checkpoint, counts, (*dictionaryWriter).commUse)
	}
	for _, call := range content.calls {
		dictionary.call(call)
	}
	var written columns
	previous := make([]Time, len(reader.previous))
	for _, e := range events {
		last := &previous[reader.lanes[e.Call.slot]]
		written.append(e.Call, e.Enter, e.Exit, *last, e.Count)
		*last = e.Exit
	}
	return appendChunk(dst, h, noisyColumns, joinEvents(len(content.calls), checkpoint.data, dictionary.data, &written)...)
}
