package tables

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"mpitrace/internal/version"
)

const (
	batchRows = 64
	// A row group is in memory until it is full. These are its bytes before any encoding.
	rowGroupBytes = 64 << 20
)

type parquetEncoder struct {
	out     *parquet.GenericWriter[any]
	columns []Column
	// The batch of rows that the library has not got yet, with their values and the bytes of their text.
	rows   []parquet.Row
	values []parquet.Value
	text   []byte
	held   int // bytes in the row group
}

func newParquet(w io.Writer, t *Table) encoder {
	return &parquetEncoder{columns: t.Columns, out: parquet.NewGenericWriter[any](w, schemaOf(t),
		parquet.Compression(&parquet.Zstd), parquet.PageBufferSize(64<<10), parquet.CreatedBy("mpitrace", version.String(), ""))}
}

// inOrder is a group whose fields are not sorted by name.
type inOrder struct {
	parquet.Group
	fields []parquet.Field
}

func (g inOrder) Fields() []parquet.Field { return g.fields }

func schemaOf(t *Table) *parquet.Schema {
	root := inOrder{Group: parquet.Group{}}
	for _, c := range t.Columns {
		root.Group[c.Name] = parquet.Optional(nodeOf(c))
	}
	sorted := root.Group.Fields()
	for _, c := range t.Columns {
		root.fields = append(root.fields, sorted[slices.IndexFunc(sorted, func(f parquet.Field) bool { return f.Name() == c.Name })])
	}
	return parquet.NewSchema(t.Name, root)
}

func nodeOf(c Column) parquet.Node {
	switch {
	case c.rises:
		return parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
	case c.Type == Integer:
		return parquet.Int(64)
	case c.Type == Number:
		return parquet.Leaf(parquet.DoubleType)
	case c.Type == Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case c.Type == Timestamp:
		return parquet.Timestamp(parquet.Microsecond) // Spark reads no nanoseconds
	}
	return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
}

func (e *parquetEncoder) write(row []cell) error {
	for i, c := range row {
		if c.set {
			e.values = append(e.values, e.value(e.columns[i].Type, c).Level(0, 1, i))
		} else {
			e.values = append(e.values, parquet.NullValue().Level(0, 0, i))
		}
	}
	if e.rows = append(e.rows, e.values[len(e.values)-len(row):]); len(e.rows) < batchRows {
		return nil
	}
	return e.writeBatch()
}

func (e *parquetEncoder) value(t Type, c cell) parquet.Value {
	switch t {
	case Text:
		e.text = append(e.text, c.text...)
		return parquet.ByteArrayValue(e.text[len(e.text)-len(c.text):])
	case Number:
		return parquet.DoubleValue(c.number)
	case Boolean:
		return parquet.BooleanValue(c.integer != 0)
	default:
		return parquet.Int64Value(c.integer)
	}
}

func (e *parquetEncoder) writeBatch() error {
	_, err := e.out.WriteRows(e.rows)
	e.held += len(e.text) + 8*len(e.values)
	e.rows, e.values, e.text = e.rows[:0], e.values[:0], e.text[:0]
	if err != nil || e.held < rowGroupBytes {
		return err
	}
	e.held = 0
	return e.out.Flush()
}

func (e *parquetEncoder) close() error {
	if err := e.writeBatch(); err != nil {
		return err
	}
	return e.out.Close()
}
