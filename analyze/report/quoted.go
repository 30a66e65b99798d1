package report

import "slices"

// Quoted is text taken from a job's output, which may hold secrets. It reads as Withheld everywhere
// but in a report that Disclosed has returned. So it must stay a value of its Statement until then,
// and string(q) is for reasoning, never for words.
type Quoted string

// Withheld stands for a Quoted.
const Withheld = "[output withheld]"

func (Quoted) String() string { return Withheld }

// GoString keeps the text from %#v.
func (Quoted) GoString() string { return Withheld }

// MarshalText keeps the text from JSON.
func (Quoted) MarshalText() ([]byte, error) { return []byte(Withheld), nil }

// Disclosed returns a copy of the report that shows the job's output. It is for the trace's owner,
// and for those who ask with --with-output.
func (r *Report) Disclosed() *Report {
	open := *r
	open.Output = nil
	for _, line := range r.KeptOutput {
		open.Output = append(open.Output, string(line))
	}
	open.Findings, open.Jobs = slices.Clone(r.Findings), slices.Clone(r.Jobs)
	for i := range open.Findings {
		f := &open.Findings[i]
		f.Summary, f.Evidence, f.Advice = f.Summary.disclosed(), disclosed(f.Evidence), disclosed(f.Advice)
	}
	for i := range open.Jobs {
		briefs := slices.Clone(open.Jobs[i].Findings)
		for j := range briefs {
			briefs[j].Summary = briefs[j].Summary.disclosed()
		}
		open.Jobs[i].Findings = briefs
	}
	return &open
}

func disclosed(statements []Statement) []Statement {
	open := slices.Clone(statements)
	for i, s := range open {
		open[i] = s.disclosed()
	}
	return open
}

func (s Statement) disclosed() Statement {
	s.values = slices.Clone(s.values)
	for i, value := range s.values {
		switch value := value.(type) {
		case Quoted:
			s.values[i] = string(value)
		case Statement:
			s.values[i] = value.disclosed()
		case List:
			s.values[i] = List(disclosed(value))
		}
	}
	return s
}
