package exporttest

import (
	"bytes"
	"encoding/csv"
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"mpitrace/export"
	"mpitrace/export/tables"
)

// Row has the cells of a table's row by column, as CSV spells them. A null is empty.
type Row map[string]string

// Int returns a cell of a column of integers, and 0 for a null.
func (r Row) Int(column string) int64 {
	n, _ := strconv.ParseInt(r[column], 10, 64)
	return n
}

// Tables exports a job to all tables, and reads them back by name.
func Tables(t testing.TB, format tables.Format, source export.Source) (read map[string][]Row, notices []string) {
	t.Helper()
	files, outputs := map[*tables.Table]*bytes.Buffer{}, map[*tables.Table]io.Writer{}
	for _, table := range tables.All {
		files[table] = new(bytes.Buffer)
		outputs[table] = files[table]
	}
	w := tables.NewWriter(format, outputs)
	notices, err := w.Add(&tables.Job{Summary: source.Report.Summary(), Source: &source})
	check(t, err)
	check(t, w.Close())
	read = map[string][]Row{}
	for table, file := range files {
		var records [][]string
		if format == tables.Parquet {
			records = parquetRecords(t, table, file.Bytes())
		} else {
			records, err = csv.NewReader(file).ReadAll()
			check(t, err)
		}
		for _, record := range records[1:] {
			row := Row{}
			for i, name := range records[0] {
				row[name] = record[i]
			}
			read[table.Name] = append(read[table.Name], row)
		}
	}
	return read, notices
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parquetRecords(t testing.TB, table *tables.Table, file []byte) [][]string {
	t.Helper()
	reader, records := parquet.NewReader(bytes.NewReader(file)), [][]string{nil}
	for _, field := range reader.Schema().Fields() {
		records[0] = append(records[0], field.Name())
	}
	for range reader.NumRows() {
		rows := make([]parquet.Row, 1)
		if n, err := reader.ReadRows(rows); n == 0 {
			t.Fatal(err)
		}
		record := make([]string, len(rows[0]))
		for i, value := range rows[0] {
			switch of := table.Columns[i].Type; {
			case value.IsNull():
			case of == tables.Number:
				record[i] = strconv.FormatFloat(value.Double(), 'f', -1, 64)
			case of == tables.Timestamp:
				record[i] = time.UnixMicro(value.Int64()).UTC().Format("2006-01-02T15:04:05.000000Z")
			default:
				record[i] = value.String()
			}
		}
		records = append(records, record)
	}
	return records
}
