package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

var (
	checkout   = os.DirFS("../..")
	codeBlock  = regexp.MustCompile("(?s)```.*?```")
	link       = regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`) // one with a colon is not relative
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInTitle = regexp.MustCompile(`[^\w -]`)
)

func readProse(t *testing.T, page string) string {
	t.Helper()
	text, err := fs.ReadFile(checkout, page)
	if err != nil {
		t.Error(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

func anchors(prose string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose, -1) {
		all = append(all, strings.ReplaceAll(notInTitle.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestTheManualsLinksResolve(t *testing.T) {
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		pages, _ := fs.Glob(checkout, pattern)
		if len(pages) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		for _, page := range pages {
			for _, match := range link.FindAllStringSubmatch(readProse(t, page), -1) {
				target, anchor := page, match[2]
				if match[1] != "" {
					target = path.Join(path.Dir(page), match[1])
				}
				if _, err := fs.Stat(checkout, target); err != nil {
					t.Errorf("%s links to %s, which does not exist", page, target)
				} else if anchor != "" && !slices.Contains(anchors(readProse(t, target)), anchor) {
					t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, target)
				}
			}
		}
	}
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	const page = "docs/commands.md"
	prose := readProse(t, page)
	for _, c := range visibleCommands() {
		names := []string{c.title()}
		flags, _ := c.flagSet()
		flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		for _, name := range names {
			if !strings.Contains(prose, name+" ") && !strings.Contains(prose, name+"`") {
				t.Errorf("%s lacks %s, of %s", page, name, c.title())
			}
		}
	}
}
