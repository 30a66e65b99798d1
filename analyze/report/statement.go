package report

import (
	"fmt"
	"slices"
	"strings"
)

// Statement is a sentence or a part of one, as a pattern and the values that go into it. The zero
// Statement says nothing.
type Statement struct {
	pattern string
	values  []any
}

// Say makes a Statement. The pattern is that of fmt, with %s for the types of values.go and for
// other Statements.
func Say(pattern string, values ...any) Statement {
	if false {
		_ = fmt.Sprintf(pattern, values...) // has go vet check the callers
	}
	s := Statement{pattern, slices.Clone(values)}
	for i, value := range s.values {
		// The words are made later, and the caller may go on to edit its list.
		switch list := value.(type) {
		case Ranks:
			s.values[i] = slices.Clone(list)
		case Hosts:
			s.values[i] = slices.Clone(list)
		}
	}
	return s
}

// Text makes a Statement of words that hold no value.
func Text(text string) Statement {
	return Statement{pattern: strings.ReplaceAll(text, "%", "%%")}
}

// Cite gives a rule of the MPI standard, with the title of its section.
func Cite(section, demands string) Statement {
	return Say("the MPI standard, in \"%s\": %s", Text(section), Text(demands))
}

// Texts is Text for several lines.
func Texts(lines []string) []Statement {
	statements := make([]Statement, len(lines))
	for i, line := range lines {
		statements[i] = Text(line)
	}
	return statements
}

// Join puts a separator between statements.
func Join(parts []Statement, separator string) Statement {
	var joined Statement
	for i, part := range parts {
		if i > 0 {
			joined = joined.Then(Text(separator))
		}
		joined = joined.Then(part)
	}
	return joined
}

// Then returns the statement with another right after it.
func (s Statement) Then(next Statement) Statement {
	switch {
	case s.IsZero():
		return next
	case next.IsZero():
		return s
	}
	return Say("%s%s", s, next)
}

// IsZero reports whether the statement says nothing.
func (s Statement) IsZero() bool { return s.pattern == "" }

// Values yields the values in order, with those of a nested Statement or List in its place.
func (s Statement) Values(yield func(any) bool) { s.each(yield) }

func (s Statement) each(yield func(any) bool) bool {
	stops := func(nested Statement) bool { return !nested.each(yield) }
	return !slices.ContainsFunc(s.values, func(value any) bool {
		switch value := value.(type) {
		case Statement:
			return stops(value)
		case List:
			return slices.ContainsFunc(value, stops)
		}
		return !yield(value)
	})
}

// String puts the statement into words. They may hold names from the trace, which are not made safe
// for a terminal or a page.
func (s Statement) String() string { return fmt.Sprintf(s.pattern, s.values...) }

// MarshalText makes a Statement a string in JSON.
func (s Statement) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a report's JSON back. The values are then only words.
func (s *Statement) UnmarshalText(text []byte) error {
	*s = Text(string(text))
	return nil
}

// Lines puts each statement into words.
func Lines(statements []Statement) []string {
	lines := make([]string, len(statements))
	for i, s := range statements {
		lines[i] = s.String()
	}
	return lines
}
