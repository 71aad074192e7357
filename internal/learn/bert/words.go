package bert

import (
	"slices"
	"strings"
	"unicode"
)

// Words prepares a log template for the encoder as FaaSRCA does: lower case, without digits, punctuation or stop words.
func Words(template string) string {
	words := strings.FieldsFunc(strings.ToLower(template), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M) })
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return slices.Contains(stopWords, w) }), " ")
}

// The paper lists no stop words. Ours leave out negations and "up", "down" and "out", on which a log line's sense turns.
var stopWords = strings.Fields(`a am an and are as at be been being by did do does for from had has have i in into is it its
	of on or our so than that the their then there these they this those to was we were which while who will with you your`)
