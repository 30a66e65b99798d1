package trace

import (
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// numberLists are the keys of the lists whose elements are small, in the file and in memory alike.
var numberLists = map[string]bool{
	"send_sizes": true, "recv_sizes": true, "awaits": true, "stack": true, "raised_at": true, "gaps": true, "weights": true, "seen": true,
	"idle": true, "stolen": true, "hosts": true,
}

// screen walks the items of untrusted CBOR before they are decoded. It overwrites the control
// characters of every string, and refuses data that would take far more memory than its size:
// the decoder makes room for a whole struct for each element of a list, even one of a single byte.
func screen(data []byte) error {
	const (
		byteString, textString, array = 2, 3, 4
		bytesPerElement               = 8
	)
	size, elements := len(data), 0
	var key []byte
	for len(data) > 0 {
		major, argument, rest := cborHead(data)
		if rest == nil || major >= byteString && major <= array && argument > uint64(len(rest)) {
			return errMalformed
		}
		var text []byte
		switch major {
		case textString:
			text = rest[:argument]
			defuse(text)
			fallthrough
		case byteString:
			rest = rest[argument:]
		case array:
			if !numberLists[string(key)] {
				elements += int(argument)
			}
		}
		data, key = rest, text
	}
	if elements > 64+size/bytesPerElement {
		return fmt.Errorf("its %d bytes claim %d records", size, elements)
	}
	return nil
}

// cborHead splits off the head of an item (RFC 8949, 3). If that is malformed, rest is nil.
func cborHead(data []byte) (major byte, argument uint64, rest []byte) {
	const oneByte, eightBytes = 24, 27
	major, info := data[0]>>5, data[0]&31
	if info < oneByte {
		return major, uint64(info), data[1:]
	}
	length := 1 + 1<<(info-oneByte)
	if info > eightBytes || length > len(data) {
		return 0, 0, nil
	}
	for _, b := range data[1:length] {
		argument = argument<<8 | uint64(b)
	}
	return major, argument, data[length:]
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
