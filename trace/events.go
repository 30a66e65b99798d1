package trace

import "encoding/binary"

// eventsContent is the payload of a chunk of events, with its dictionary decoded.
type eventsContent struct {
	checkpoint []byte
	calls      []*Call
	signatures []*Signature
	columns    columns
}

// joinEvents returns the sections of a chunk of events, after their sizes.
func joinEvents(calls int, checkpoint, dictionary []byte, c *columns) [][]byte {
	sections := [][]byte{nil, checkpoint, dictionary}
	for _, column := range c.sections() {
		sections = append(sections, *column)
	}
	sections[0] = binary.AppendUvarint(nil, uint64(calls))
	for _, section := range sections[1:] {
		sections[0] = binary.AppendUvarint(sections[0], uint64(len(section)))
	}
	return sections
}

// splitEvents is the inverse of joinEvents.
func (c *chunk) splitEvents(data []byte) (content eventsContent, err error) {
	payload := varints{data: data}
	callCount := payload.unsigned()
	dictionary := c.reader(nil)
	all := content.columns.sections()
	payload.sections(append([]*[]byte{&content.checkpoint, &dictionary.data}, all[:]...))
	if payload.failed || callCount > uint64(min(int(c.events), len(dictionary.data))) {
		return content, errMalformed
	}
	content.calls = dictionary.calls(int(callCount))
	if content.signatures = dictionary.signatures; dictionary.failed {
		return content, errMalformed
	}
	return content, nil
}
