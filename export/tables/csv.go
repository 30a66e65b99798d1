package tables

import (
	"bufio"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
)

type csvEncoder struct {
	out     *csv.Writer
	columns []Column
	record  []string
	above   []cell // the row of which record has the text
}

func newCSV(w io.Writer, t *Table) encoder {
	e := &csvEncoder{out: csv.NewWriter(bufio.NewWriterSize(w, 1<<16)), columns: t.Columns, above: make([]cell, len(t.Columns))}
	for _, c := range t.Columns {
		e.record = append(e.record, c.Name)
	}
	_ = e.out.Write(e.record) // close reports a failure
	clear(e.record)
	return e
}

func (e *csvEncoder) write(row []cell) error {
	for i, c := range row {
		if c != e.above[i] {
			e.above[i], e.record[i] = c, csvText(e.columns[i].Type, c)
		}
	}
	return e.out.Write(e.record)
}

func (e *csvEncoder) close() error {
	e.out.Flush()
	return e.out.Error()
}

func csvText(t Type, c cell) string {
	switch {
	case !c.set:
		return ""
	case t == Integer:
		return strconv.FormatInt(c.integer, 10)
	case t == Number:
		return strconv.FormatFloat(c.number, 'f', -1, 64)
	case t == Boolean:
		return strconv.FormatBool(c.integer != 0)
	case t == Timestamp:
		return time.UnixMicro(c.integer).UTC().Format("2006-01-02T15:04:05.000000Z")
	}
	return defused(c.text)
}

// defused puts an apostrophe before text that a spreadsheet would take for a formula. Where the
// comma is the decimal sign, spreadsheets also begin a cell at each semicolon and line break.
func defused(text string) string {
	var safe strings.Builder
	for text != "" {
		end := strings.IndexAny(text, ";\n") + 1
		if end == 0 {
			end = len(text)
		}
		if start := strings.TrimLeft(text[:end], ` "`); start != "" && strings.IndexByte("=+-@\t\r", start[0]) >= 0 {
			safe.WriteByte('\'')
		} else if safe.Len() == 0 && end == len(text) {
			return text
		}
		safe.WriteString(text[:end])
		text = text[end:]
	}
	return safe.String()
}
