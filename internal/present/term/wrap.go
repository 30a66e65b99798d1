package term

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// position is the second word of a location, such as "(solve.py:7)," or "(libm.so.6)".
var position = regexp.MustCompile(`^\(\S+(:\d+|\.so[.\d]*)\)[.,;:)]*$`)

// Wrap breaks text at spaces into lines of a width. A location such as "main (app.c:9)" stays on
// one line if it fits one, and no word is broken.
func Wrap(text string, width int) (lines []string) {
	var units []string
	for _, word := range strings.Split(text, " ") {
		last := len(units) - 1
		if last >= 0 && (position.MatchString(word) || strings.Contains(units[last], "+0x") && strings.HasPrefix(word, "(")) && Width(units[last])+1+Width(word) <= width {
			units[last] += " " + word
		} else {
			units = append(units, word)
		}
	}
	for _, unit := range units {
		if last := len(lines) - 1; last >= 0 && (unit == "" || Width(lines[last])+1+Width(unit) <= width) {
			lines[last] += " " + unit
		} else {
			lines = append(lines, unit)
		}
	}
	for i := range len(lines) - 1 {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// Width counts the characters of a text.
func Width(text string) int { return utf8.RuneCountInString(text) }

// Shorten cuts the middle from each word that is wider than a width, such as a C++ function's name.
func Shorten(text string, width int) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		if runes := []rune(word); len(runes) > width {
			head := width / 3
			words[i] = string(runes[:head]) + "…" + string(runes[len(runes)-(width-head-1):])
		}
	}
	return strings.Join(words, " ")
}
