package trace

// A row of a table or dictionary ends in the fields that were added to it after its layout was
// fixed, each with a key and a length, and then a zero. Rows of format 1 have no such end.
//
// To add one, give it the row's next key, write it with field before endRow, and read it with
// fields in place of skipFields. The field "uncounted" of tables is an example.

// rowEnd is a variable so that a test can play a later release.
var rowEnd = []byte{0}

func (w *dictionaryWriter) endRow() { w.data = append(w.data, rowEnd...) }

// field gives a value references of its own, so that skipping it renumbers nothing.
func (w *dictionaryWriter) field(key uint64, write func(value *dictionaryWriter)) {
	value := newDictionaryWriter()
	write(&value)
	w.unsigned(key, uint64(len(value.data)))
	w.data = append(w.data, value.data...)
}

// fields reads to the end of a row. Signatures within a value are the caller's to validate.
func (r *dictionaryReader) fields(read func(key uint64, value *dictionaryReader)) {
	if r.format1 {
		return
	}
	for key := r.unsigned(); key != 0; key = r.unsigned() {
		data := r.bytes(r.length(1))
		if read == nil {
			continue
		}
		value := dictionaryReader{varints: varints{data: data}}
		if read(key, &value); value.failed {
			r.fail()
		}
	}
}

func (r *dictionaryReader) skipFields() { r.fields(nil) }
