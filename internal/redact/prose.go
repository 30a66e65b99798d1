package redact

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"mpitrace/shim/fingerprint"
)

// wordList has the words of MPI libraries' errors, of their settings and of mpitrace's own messages.
//
//go:embed words.txt
var wordList string

var knownWords = sync.OnceValue(func() map[string]bool {
	const lastErrno = 133
	text := wordList
	for errno := range syscall.Errno(lastErrno) {
		text += " " + (errno + 1).Error()
	}
	known := map[string]bool{}
	for _, w := range word.FindAllString(strings.ToLower(text), -1) {
		known[w] = true
	}
	return known
})

func isKnownWord(w string) bool { return knownWords()[strings.ToLower(w)] }

var (
	token = regexp.MustCompile("[^\\s,;=^()\\[\\]{}<>\"'`|]+")
	// figure is a number with its unit, a version, a range, or a handle. A GUID is longer.
	figure = regexp.MustCompile(`(?i)^[-+#]?(\d{1,12}(\.\d{1,3}){0,2}([kmgt]i?b?|b|[mun]?s|%)?|\d{1,4}-\d{1,4}|0x[\da-f]{1,8})$`)
	// hardwareAddress is a MAC address, a GUID, or a GID with something before it.
	hardwareAddress   = regexp.MustCompile(`(?i)::|[\da-f]{2}(:[\da-f]{2}){5}|[\da-f]{4}(:[\da-f]{4}){2}`)
	libraryIdentifier = regexp.MustCompile(`^(P?MPI[A-Z]{0,4}|MPL|ADIOI?|internalX?|ibv|IBV|fi|uc[pst]|ompi|opal|mca|psm2|CAP|CONFIG)_\w+$`)
)

// prose keeps of a message its known words, figures and punctuation.
func (r *redactor) prose(text string) string {
	return token.ReplaceAllStringFunc(text, func(t string) string {
		if alias, ok := r.addressText(t); ok {
			return alias
		}
		bare := strings.TrimRight(t, ".:!?")
		return r.token(bare) + t[len(bare):]
	})
}

func (r *redactor) token(t string) string {
	if alias, found := r.private[strings.ToLower(t)]; found {
		return alias
	}
	if alias, ok := r.addressText(t); ok {
		return alias
	}
	switch cut := strings.IndexAny(t, ":@"); {
	case figure.MatchString(t), usualDevice.MatchString(t), !strings.HasPrefix(t, "/") && hasOnlyKnownWords(t):
		return t
	case libraryIdentifier.MatchString(t):
		return r.withoutPrivate(t)
	case hardwareAddress.MatchString(t):
		return r.alias(t)
	case cut >= 0 && !strings.HasPrefix(t[cut:], "://"):
		var changed strings.Builder
		for ; cut >= 0; cut = strings.IndexAny(t, ":@") {
			changed.WriteString(r.token(t[:cut]) + t[cut:cut+1])
			t = t[cut+1:]
		}
		return changed.String() + r.token(t)
	case strings.Contains(t, "/"):
		return r.path(t, true)
	}
	return r.alias(t)
}

func hasOnlyKnownWords(t string) bool {
	return !slices.ContainsFunc(word.FindAllString(t, -1), func(w string) bool { return !isKnownWord(w) })
}

// settingName keeps those that a recording keeps, which begin as a library's do, and those of known words.
func (r *redactor) settingName(name string) string {
	if len(fingerprint.Settings([]string{name + "="})) == 0 && !hasOnlyKnownWords(name) {
		return strings.ToUpper(r.alias(name))
	}
	return r.withoutPrivate(name)
}

// personalSetting holds a name, even where that is a number or a common word.
var personalSetting = regexp.MustCompile(`(?i)(^|_)(JOB_?(ID|NAME)?|UID|USER(NAME)?|HOST_?NAME|ACCOUNT|PROJECT|GUID)$`)

func (r *redactor) settingValue(name, value string) string {
	changed := r.text(value, prose)
	if changed == value && value != "" && personalSetting.MatchString(name) {
		return r.alias(value)
	}
	return changed
}
