// Package scrub removes credentials from text, and bounds its length, before any reader hands it on.
package scrub

import (
	"strings"
	"unicode/utf8"
)

// Redacted stands in for each credential.
const Redacted = "[redacted]"

// The longest strings that are kept, in bytes. Longer ones are cut, and end with an ellipsis.
const (
	MaxText = 4096 // a log body or a message
	MaxName = 512  // a name, or a label's key or value
)

// MaxLabels is the most labels that a series or an alert may have. One with more is skipped, as TooManyLabels.
const (
	MaxLabels     = 128
	TooManyLabels = "a series or alert has more than 128 labels"
)

// Text returns a log body or message as valid UTF-8 of bounded length, without the credentials that it can
// recognise: values of keys such as password, token and Authorization, passwords in URLs, private keys, and tokens
// of a well-known shape. Clean text is returned as it is, with no allocation.
func Text(s string) string { return clean(s, MaxText) }

// Name is Text for names, which are shorter.
func Name(s string) string { return clean(s, MaxName) }

// Label returns the value to keep for a label.
func Label(key, value string) string {
	if value != "" && classify(key) > object {
		return Redacted
	}
	return Name(value)
}

func clean(s string, limit int) string {
	// Redacting comes before the last cut, which could otherwise hide the end that makes a credential recognisable.
	long := len(s) > 2*limit
	if long {
		s = s[:2*limit]
	}
	s = redact(s)
	if long || len(s) > limit {
		const ellipsis = "…"
		return strings.ToValidUTF8(s[:min(len(s), limit-len(ellipsis))], "") + ellipsis
	}
	if !utf8.ValidString(s) {
		return strings.ToValidUTF8(s, "?")
	}
	return s
}

// redact looks at each word once, and asks whether a credential starts in it or after it.
func redact(s string) string {
	var out []byte
	copied := 0
	for i := 0; i < len(s); {
		if !inWord[s[i]] {
			i++
			continue
		}
		start := i
		i = wordEnd(s, i)
		if from, to := credential(s, start, i); from < to {
			out = append(append(out, s[copied:from]...), Redacted...)
			copied, i = to, to
		}
	}
	if out == nil {
		return s
	}
	return string(append(out, s[copied:]...))
}

var inWord = func() (set [256]bool) {
	for _, c := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") {
		set[c] = true
	}
	return set
}()

func wordEnd(s string, i int) int {
	for i < len(s) && inWord[s[i]] {
		i++
	}
	return i
}
