package textreport

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"mpitrace/internal/present/term"
)

// page collects text for one write, so that it is not mixed with the job's own output. Whatever is
// added is made safe for a terminal.
type page struct {
	text  strings.Builder
	style term.Style
	clips bool // rows of tables are cut to the width of the terminal
}

func write(w io.Writer, fill func(*page)) error {
	p := &page{style: term.StyleOf(w)}
	fill(p)
	_, err := io.WriteString(w, p.text.String())
	return err
}

func (p *page) blank() { p.text.WriteByte('\n') }

// line adds a line of plain text.
func (p *page) line(format string, args ...any) {
	p.labelled(term.Plain, "", fmt.Sprintf(format, args...))
}

// heading starts a section.
func (p *page) heading(title string) {
	p.blank()
	p.labelled(term.Bold, title, "")
}

// labelled adds text after a coloured label. On a terminal it wraps, in line with its own start.
// Elsewhere it stays on one line, for grep.
func (p *page) labelled(color term.Color, label, text string) {
	const longest = 600 // a name from a trace can be of any length
	label = term.Safe(label)
	p.text.WriteString(p.style.Paint(color, label))
	indent := utf8.RuneCountInString(label)
	column := indent
	for i, word := range strings.Split(term.Clip(term.Safe(text), longest), " ") {
		width := utf8.RuneCountInString(word)
		switch {
		case i == 0:
		case p.style.Columns > 2*indent && column+1+width > p.style.Columns:
			p.text.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			p.text.WriteByte(' ')
			column++
		}
		p.text.WriteString(word)
		column += width
	}
	p.blank()
}

// table adds rows under a header. align has an "l" or an "r" for each column.
func (p *page) table(align string, rows [][]string) {
	const widest = 72
	widths := make([]int, len(align))
	for _, row := range rows {
		for i := range row {
			row[i] = term.Clip(term.Safe(row[i]), widest)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if align[i] == 'r' {
				fmt.Fprintf(&line, "  %*s", widths[i], cell)
			} else {
				fmt.Fprintf(&line, "  %-*s", widths[i], cell)
			}
		}
		color := term.Plain
		if n == 0 {
			color = term.Dim
		}
		text := strings.TrimRight(line.String(), " ")
		if p.clips && p.style.Columns > 0 {
			text = term.Clip(text, p.style.Columns)
		}
		p.text.WriteString(p.style.Paint(color, text) + "\n")
	}
}
