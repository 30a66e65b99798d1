// Package html draws reports as single pages that need no other file and no network.
package html

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"io/fs"
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/internal/version"
)

//go:embed assets/*.js assets/*.css assets/*.tmpl
var assets embed.FS

// join returns the assets that match a pattern as one text. The scripts only declare things until
// the page has loaded, so their order does not matter.
func join(pattern string) string {
	var all strings.Builder
	names, _ := fs.Glob(assets, pattern)
	for _, name := range names {
		text, _ := assets.ReadFile(name)
		all.Write(text)
	}
	return all.String()
}

// render fills in a template, which escapes every name from a trace. In case it missed one, the
// page's policy lets it run no script but ours, and load nothing.
func render(w io.Writer, name string, data any) error {
	script := join("assets/*.js")
	hash := sha256.Sum256([]byte(script))
	page, err := template.New("").Funcs(template.FuncMap{
		"script":     func() template.JS { return template.JS(script) },
		"scriptHash": func() string { return base64.StdEncoding.EncodeToString(hash[:]) },
		"style":      func() template.CSS { return template.CSS(join("assets/*.css")) },
		"version":    version.String,
		"pack":       pack,
		"text":       digest.Text,
		"sentence":   sentence,
		"advice":     splitAdvice,
		"few":        func(lines []string) []string { return lines[:min(len(lines), 24)] },
		"lines":      report.Lines,
		"ranks":      words.Ranks,
		"seconds":    words.Seconds,
		"duration":   words.Duration,
		"number":     words.Number[uint64],
		"size":       words.Size[uint64],
		"callSize":   words.Size[int64],
	}).ParseFS(assets, "assets/*.tmpl")
	if err != nil {
		return err
	}
	return page.ExecuteTemplate(w, name, data)
}

// pack returns an attribute that holds a value for unpack in data.js.
func pack(value any) (template.HTMLAttr, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zipper).Encode(value), zipper.Close())
	return template.HTMLAttr(`data-packed="` + base64.StdEncoding.EncodeToString(packed.Bytes()) + `"`), err
}

// sentence gives a capital to a text that begins with an ordinary word, and not with a name like h1.
func sentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if slices.Contains([]string{"a", "all", "an", "job", "no", "one", "rank", "ranks", "some", "the", "two", "waiting"}, word) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return digest.Text(text)
}

// splitAdvice parts a command from its remark, which the text report sets off with a run of spaces.
func splitAdvice(line string) (advice struct{ Command, Remark string }) {
	advice.Remark = digest.Text(line)
	if command, remark, found := strings.Cut(advice.Remark, "   "); found {
		advice.Command, advice.Remark = command, strings.TrimSpace(remark)
	}
	return advice
}

// figure is a labelled number under the verdict.
type figure struct{ Name, Value string }
