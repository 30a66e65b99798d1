// Package tables writes jobs as tables for SQL and spreadsheets, in Parquet or CSV. Each table is
// defined once, as a list of columns, and its rows go out as a stream.
package tables

import (
	"strings"
	"time"
)

// Type is that of a column, by its name in the manual.
type Type string

// The types. Any cell may be null.
const (
	Text      Type = "text"
	Integer   Type = "integer"
	Number    Type = "number"
	Boolean   Type = "boolean"
	Timestamp Type = "timestamp"
)

// Table is what the formats and the manual know of a table.
type Table struct {
	Name    string
	Columns []Column
	// NeedsTrace says that a job's summary is not enough for it.
	NeedsTrace bool
}

// Column describes one column.
type Column struct {
	Name string
	Type Type

	// rises says that each value is near the one above, so that differences are the smaller to store.
	rises bool
}

// All has the tables, in the manual's order.
var All = []*Table{&jobs.Table, &findings.Table, &totals.Table, &calls.Table, &messages.Table, &samples.Table, &gaps.Table}

// A cell has the field that its column's type calls for. The zero cell is null.
type cell struct {
	text    string
	integer int64 // also 1 for true, and microseconds since 1970
	number  float64
	set     bool
}

func integer[T ~int | ~int32 | ~int64 | ~uint16 | ~uint64](n T) cell {
	return cell{integer: int64(n), set: true}
}

func number(x float64) cell { return cell{number: x, set: true} }

// text is null where it is empty, since CSV can't tell the two apart.
func text[T ~string](s T) cell { return cell{text: string(s), set: s != ""} }

func list(items []string, separator string) cell { return text(strings.Join(items, separator)) }

// Separators, of names and of whole phrases. A row is one line of CSV.
const (
	betweenNames   = ","
	betweenPhrases = " | "
)

func boolean(b bool) cell {
	if b {
		return integer(1)
	}
	return integer(0)
}

func timestamp(t time.Time) cell { return integer(t.UnixMicro()) }

// when makes a cell null unless it applies.
func (c cell) when(applies bool) cell {
	c.set = c.set && applies
	return c
}

// A definition is a table whose rows are made of values of type R.
type definition[R any] struct {
	Table
	cells []func(*R) cell
}

type field[R any] struct {
	name string
	of   Type
	cell func(*R) cell
}

// define puts the job's id before the given columns.
func define[R any](name string, needsTrace bool, fields []field[R]) *definition[R] {
	d := &definition[R]{Table: Table{Name: name, NeedsTrace: needsTrace, Columns: []Column{{Name: "id", Type: Text}}}}
	for _, f := range fields {
		rises := f.name == "at_ns" || strings.HasSuffix(f.name, "start_ns") || strings.HasSuffix(f.name, "end_ns") || strings.HasSuffix(f.name, "seq")
		d.Columns, d.cells = append(d.Columns, Column{f.name, f.of, rises}), append(d.cells, f.cell)
	}
	return d
}

// add writes a row, if the table is wanted and no write has failed.
func (d *definition[R]) add(w *Writer, r *R) {
	out := w.encoders[&d.Table]
	if out == nil || w.err != nil {
		return
	}
	w.row = append(w.row[:0], w.id)
	for _, cellOf := range d.cells {
		w.row = append(w.row, cellOf(r))
	}
	w.err = out.write(w.row)
}
