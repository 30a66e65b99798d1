package textreport

import (
	"fmt"
	"io"
	"strings"

	"mpitrace/internal/present/term"
)

// page collects text for one write, so that it is not mixed with the job's own output. Whatever is
// added is made safe for a terminal.
type page struct {
	text  strings.Builder
	style term.Style
	clips bool // the terminal does not wrap, so a word that is too wide for it is shortened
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
	label = term.Safe(label)
	indent, lines := term.Width(label), []string{fit(text)}
	if room := p.style.Columns - indent; room >= leastRoom {
		if p.clips {
			lines[0] = term.Shorten(lines[0], room)
		}
		lines = term.Wrap(lines[0], room)
	}
	p.text.WriteString(p.style.Paint(color, label) + strings.Join(lines, "\n"+strings.Repeat(" ", indent)))
	p.blank()
}

// leastRoom is the narrowest column worth wrapping text in.
const leastRoom = 24

// fit makes text safe and bounds it, since a name from a trace can be of any length.
func fit(text string) string {
	const longestWord, longest = 256, 2000
	return term.Clip(term.Shorten(term.Safe(text), longestWord), longest)
}

// table adds rows under a header. align has an "l" or an "r" for each column.
func (p *page) table(align string, rows [][]string) {
	const longestWord = 72
	widths := make([]int, len(align))
	for _, row := range rows {
		for i := range row {
			row[i] = term.Shorten(fit(row[i]), longestWord)
			widths[i] = max(widths[i], term.Width(row[i]))
		}
	}
	for n, row := range rows {
		color := term.Plain
		if n == 0 {
			color = term.Dim
		}
		line, rest := p.row(align, widths, row)
		p.text.WriteString(p.style.Paint(color, line) + "\n")
		if rest != "" && (n > 0 || !p.clips) {
			p.labelled(term.Plain, "      ", rest)
		}
	}
}

// row returns the cells that fit the terminal as a line, and the others as text to go below it.
func (p *page) row(align string, widths []int, cells []string) (line, rest string) {
	for i, cell := range cells {
		width := -widths[i]
		if align[i] == 'r' {
			width = widths[i]
		}
		longer := line + fmt.Sprintf("  %*s", width, cell)
		if p.style.Columns >= 2*leastRoom && term.Width(strings.TrimRight(longer, " ")) > p.style.Columns {
			rest = strings.TrimSpace(strings.Join(cells[i:], "  "))
			break
		}
		line = longer
	}
	return strings.TrimRight(line, " "), rest
}
