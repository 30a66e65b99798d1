package trace

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// Record is what a chunk holds when it holds no events: a *Run, *Host, *Pulse, *NetworkLog or *SampleLog.
type Record interface{ header() header }

func (r *Run) header() header   { return header{kind: kindRun, to: Time(max(r.Start, r.End))} }
func (h *Host) header() header  { return header{kind: kindHost, part: h.Part, to: h.At} }
func (p *Pulse) header() header { return header{kind: kindPulse, part: p.Part, to: p.At} }
func (n *NetworkLog) header() header {
	return header{kind: kindNetwork, from: n.From, to: n.To}
}

// The options are constant, so neither constructor can fail.
var (
	cborEncoder, _ = cbor.EncOptions{
		Sort: cbor.SortBytewiseLexical, TextMarshaler: cbor.TextMarshalerTextString,
	}.EncMode()
	cborDecoder, _ = cbor.DecOptions{
		TextUnmarshaler: cbor.TextUnmarshalerTextString, FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		MaxArrayElements: maxRanks, MaxMapPairs: 1 << 16, IndefLength: cbor.IndefLengthForbidden,
		TagsMd: cbor.TagsForbidden, NaN: cbor.NaNDecodeForbidden, Inf: cbor.InfDecodeForbidden,
	}.DecMode()
)

// AppendRecord appends the chunk that holds a record. A log needs its part and its number among
// the logs of its kind in that part, from zero; the other records ignore both.
func AppendRecord(dst []byte, record Record, part PartID, serial uint32) ([]byte, error) {
	payload, err := cborEncoder.Marshal(record)
	if err != nil {
		return dst, err
	}
	h := record.header()
	if h.kind >= firstHistoryKind {
		h.part, h.serial = part, serial
	}
	tables := newDictionaryWriter()
	if host, ok := record.(*Host); ok {
		for _, r := range host.Ranks {
			if r != nil {
				tables.tables(r)
			}
		}
	}
	return appendChunk(dst, h, 0, append(binary.AppendUvarint(nil, uint64(len(payload))), payload...), tables.data)
}

// ParsePulse reads a file that holds one Pulse and nothing else.
func ParsePulse(file []byte) (*Pulse, error) {
	const payloadStart = len(Preamble) + headerSize
	h, ok := parseHeader(file[min(len(file), len(Preamble)):])
	if !ok || h.kind != kindPulse || !h.withinLimits() || len(file) < payloadStart+int(h.stored) {
		return nil, errors.New("not a pulse")
	}
	c := chunk{header: h, file: fileInMemory(file), offset: int64(payloadStart)}
	var pulse Pulse
	if err := c.decode(&pulse); err != nil {
		return nil, err
	}
	pulse.validate()
	return &pulse, nil
}

// decode reads the record of a chunk.
func (c *chunk) decode(record Record) error {
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	var err error
	if *buf, err = c.read(*buf); err == nil {
		err = decodeRecord(c.reader(*buf), record)
	}
	if err != nil {
		return c.unreadable(err)
	}
	return nil
}

func decodeRecord(r dictionaryReader, record Record) error {
	data := r.bytes(r.length(1))
	if err := screen(data); err != nil {
		return err
	}
	if err := cborDecoder.Unmarshal(data, record); err != nil {
		return err
	}
	if host, ok := record.(*Host); ok {
		host.Ranks = slices.DeleteFunc(host.Ranks, func(r *Rank) bool { return r == nil })
		for _, rank := range host.Ranks {
			r.tables(rank)
		}
		host.signatures = r.signatures
	}
	if r.failed {
		return errMalformed
	}
	return nil
}
