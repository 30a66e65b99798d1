package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"mpitrace/export/internal/digest"
)

// printer writes records. Their text is made from their JSON, so the two always hold the same.
type printer struct {
	out  *bufio.Writer
	json bool
	err  error // the first
}

// fields is a JSON object whose members keep their order.
type fields []digest.Fact

func (f fields) MarshalJSON() ([]byte, error) {
	object := []byte{'{'}
	for _, field := range f {
		value, err := json.Marshal(field.Value)
		if err != nil {
			return nil, err
		}
		object = fmt.Appendf(object, "%q:%s,", field.Name, value)
	}
	return append(bytes.TrimSuffix(object, []byte{','}), '}'), nil
}

// with adds a member.
func (f fields) with(name string, value any) fields {
	return append(f[:len(f):len(f)], digest.Fact{Name: name, Value: value})
}

func field(name string, value any) fields { return fields{}.with(name, value) }

// record writes one line with the members of all the objects.
func (p *printer) record(kind string, objects ...any) {
	p.line(append(p.open(nil, kind), p.members(objects...)...))
}

func (p *printer) open(line []byte, kind string) []byte {
	if p.json {
		return append(append(append(line, `{"record":"`...), kind...), '"')
	}
	return append(line, kind...)
}

func (p *printer) line(line []byte) {
	if p.json {
		line = append(line, '}')
	}
	_, err := p.out.Write(append(line, '\n'))
	p.err = cmp.Or(p.err, err)
}

// members renders the members of objects, each after a separator.
func (p *printer) members(objects ...any) []byte {
	var all []byte
	for _, object := range objects {
		encoded, err := json.Marshal(object)
		if p.err = cmp.Or(p.err, err); len(encoded) <= len("{}") {
			continue
		}
		separator := byte(',')
		if !p.json {
			decoder := json.NewDecoder(bytes.NewReader(encoded))
			decoder.UseNumber()
			encoded, separator = appendText(nil, decoder), ' '
		}
		all = append(append(all, separator), encoded[1:len(encoded)-1]...)
	}
	return all
}

// appendText renders the next value of valid JSON as {name=value list=[1 2] text="two words"}.
func appendText(text []byte, decoder *json.Decoder) []byte {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		text = append(text, byte(token))
		for first := true; decoder.More(); first = false {
			if !first {
				text = append(text, ' ')
			}
			if token == '{' {
				text = append(appendText(text, decoder), '=')
			}
			text = appendText(text, decoder)
		}
		closing, _ := decoder.Token()
		return fmt.Append(text, closing)
	case string:
		if quoted := strconv.Quote(token); token == "" || len(quoted) > len(token)+2 || strings.ContainsAny(token, " ={}[]") {
			token = quoted
		}
		return append(text, token...)
	case nil:
		return append(text, "none"...)
	}
	return fmt.Append(text, token)
}
