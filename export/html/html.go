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
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/internal/version"
)

// mostLines bounds a list of evidence, advice or notices.
const mostLines = 24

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
		"text":       func(value any) string { return digest.Text(fmt.Sprint(value)) },
		"few":        func(lines []report.Statement) []report.Statement { return lines[:min(len(lines), mostLines)] },
		"lines":      report.Texts,
		"advice":     adviceOf,
		"ranks":      words.Ranks,
		"list":       words.List,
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

// advice is a line of advice, whose command the page sets off for copying.
type advice struct{ Command, Remark string }

func adviceOf(line report.Statement) advice {
	command, remark := line.Command()
	return advice{digest.Text(string(command)), digest.Text(remark.String())}
}

// figure is a labelled number under the verdict.
type figure struct{ Name, Value string }
