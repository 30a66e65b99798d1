package trace

import (
	"errors"
	"fmt"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
)

// Record is what a chunk holds when it holds no events: a *Run, *Host, *Pulse or *NetworkLog.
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

// AppendRecord appends the chunk that holds a record. A NetworkLog needs its part and its number
// in that part, from zero; the other records ignore both.
func AppendRecord(dst []byte, record Record, part PartID, serial uint32) ([]byte, error) {
	payload, err := cborEncoder.Marshal(record)
	if err != nil {
		return dst, err
	}
	h := record.header()
	if h.kind == kindNetwork {
		h.part, h.serial = part, serial
	}
	return appendChunk(dst, h, payload)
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

// decode reads a chunk of CBOR.
func (c *chunk) decode(record any) error {
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	var err error
	if *buf, err = c.read(*buf); err == nil {
		err = decodeCBOR(*buf, record)
	}
	if err != nil {
		return c.unreadable(err)
	}
	return nil
}

func decodeCBOR(data []byte, record any) error {
	if err := screen(data); err != nil {
		return err
	}
	return cborDecoder.Unmarshal(data, record)
}

// screen walks the items of untrusted CBOR before they are decoded. It overwrites the control
// characters of every string, and refuses data that would take far more memory than its size:
// the writer spends several bytes on each element, where an empty one could be made of one.
func screen(data []byte) error {
	const (
		byteString, textString, array, dictionary = 2, 3, 4, 5
		null, undefined                           = 0xf6, 0xf7
		bytesPerStruct                            = 8
	)
	size, structs := len(data), 0
	for len(data) > 0 {
		first := data[0]
		argument, length := uint64(first&31), 1
		if argument >= 24 {
			length += 1 << (argument - 24)
			if argument > 27 || length > len(data) {
				return errMalformed
			}
			argument = 0
			for _, b := range data[1:length] {
				argument = argument<<8 | uint64(b)
			}
		}
		data = data[length:]
		switch major := first >> 5; {
		case major == byteString || major == textString:
			if argument > uint64(len(data)) {
				return errMalformed
			}
			if major == textString {
				defuse(data[:argument])
			}
			data = data[argument:]
		case major == dictionary || first == null || first == undefined:
			structs++
		case major == array && argument > 0 && len(data) > 0 && data[0]>>5 == dictionary:
			structs += int(min(argument, math.MaxInt32)) / 2
		}
	}
	if structs > 64+size/bytesPerStruct {
		return fmt.Errorf("its %d bytes claim %d records", size, structs)
	}
	return nil
}

var errMalformed = errors.New("it is malformed")

// defuse overwrites with "?" whatever could steer a terminal: control characters, those that
// reverse the direction of text, and bytes that are not UTF-8.
func defuse(text []byte) {
	for i := 0; i < len(text); {
		if b := text[i]; b >= ' ' && b <= '~' {
			i++
			continue
		}
		r, n := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && n == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			copy(text[i:i+n], "????")
		}
		i += n
	}
}

func defused(text string) string {
	b := []byte(text)
	defuse(b)
	return string(b)
}
