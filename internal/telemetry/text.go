package telemetry

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable quotes text that a terminal would otherwise act on. Any name or message in the input may be such.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) || c == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}
