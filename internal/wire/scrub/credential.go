package scrub

import "strings"

// A class says what a key's value is.
type class uint8

const (
	harmless class = iota
	object         // a secret, or just the name of a Kubernetes Secret
	token          // a credential, though the word is common in prose: "fetching token: connection refused"
	password       // always a credential
	header         // a credential of several words
)

// keys is indexed by a key's last letter, so that most words cost no comparison.
var keys = [26][]struct {
	suffix string
	class  class
}{
	'd' - 'a': {{"password", password}, {"passwd", password}, {"pwd", password}, {"sessionid", token}},
	'e' - 'a': {{"cookie", header}, {"passphrase", password}, {"signature", token}},
	'h' - 'a': {{"auth", token}},
	'l' - 'a': {{"credential", token}},
	'n' - 'a': {{"authorization", header}, {"token", token}},
	's' - 'a': {{"credentials", token}, {"_pass", password}},
	't' - 'a': {{"_secret", token}, {"clientsecret", token}, {"secret", object}, {"jwt", token}},
	'y' - 'a': {
		{"apikey", token}, {"api_key", token}, {"api-key", token}, {"api.key", token},
		{"accesskey", token}, {"access_key", token}, {"access-key", token}, {"accountkey", token},
		{"secretkey", token}, {"secret_key", token}, {"secret-key", token},
		{"privatekey", token}, {"private_key", token}, {"private-key", token},
	},
}

func classify(key string) class {
	if key == "" {
		return harmless
	}
	if last := (key[len(key)-1] | 0x20) - 'a'; last < 26 {
		for _, k := range keys[last] {
			if n := len(key) - len(k.suffix); n >= 0 && key[n]|0x20 == k.suffix[0]|0x20 && strings.EqualFold(key[n:], k.suffix) {
				return k.class
			}
		}
	}
	return harmless
}

// credential returns the place of the credential that the word s[start:end] is or announces. It is empty for none.
func credential(s string, start, end int) (from, to int) {
	word, rest := s[start:end], s[end:]
	switch {
	case isToken(word):
		return start, end
	case rest == "":
		return 0, 0
	case strings.HasPrefix(rest, "://"):
		return userinfo(s, end+len("://"))
	case word == "PRIVATE" && strings.HasPrefix(rest, " KEY-----") && !strings.HasPrefix(rest, " KEY-----"+Redacted):
		from = end + len(" KEY-----")
		if n := strings.Index(s[from:], "-----END"); n >= 0 {
			if tail := strings.Index(s[from+n:], "KEY-----"); tail >= 0 {
				return from, from + n + tail + len("KEY-----")
			}
		}
		return from, len(s)
	case rest[0] == ' ' && (len(word) == len("bearer") && strings.EqualFold(word, "bearer") || word == "Basic"):
		if to = until(s, end+1, valueEnds); to-end > 8 && !isProse(s[end+1:to]) {
			return end + 1, to
		}
	}
	// The end of a URL's path, as in `Get "https://registry/token": timeout`, is no key.
	if c := classify(word); c != harmless && (start == 0 || s[start-1] != '/' || rest[0] == '=') {
		return value(s, end, c, strings.HasPrefix(word, "--"))
	}
	return 0, 0
}

// isToken reports whether word has the shape of a JSON Web Token, or of a well-known provider's key.
func isToken(word string) bool {
	if len(word) < 20 {
		return false
	}
	switch word[:4] {
	case "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "xoxb", "xoxp", "AKIA", "ASIA", "AIza", "hvs.":
		return true
	case "gith", "glpa", "sk_l", "sk-p", "sk-a":
		for _, prefix := range [...]string{"github_pat_", "glpat-", "sk_live_", "sk-proj-", "sk-ant-"} {
			if strings.HasPrefix(word, prefix) {
				return true
			}
		}
	}
	return strings.HasPrefix(word, "eyJ") && strings.Contains(word, ".")
}

// userinfo finds "user:password" in the URL whose authority starts at from.
func userinfo(s string, from int) (int, int) {
	return from, from + strings.LastIndexByte(s[from:until(s, from, " \t\r\n\"/")], '@')
}

const valueEnds = " \t\r\n\"',;&)]}"

// value finds what is assigned to the key that ends at i: key=v, key: v, "key":"v", \"key\":\"v\", key=[v] or --key v.
func value(s string, i int, c class, flag bool) (from, to int) {
	sign := skip(s, skip(s, i, `\"'`), " \t")
	switch {
	case sign < len(s) && (s[sign] == '=' || s[sign] == ':'):
		from = skip(s, sign+1, "=> \t")
	case flag && s[i] == ' ':
		from = sign
	default:
		return 0, 0
	}
	if from = skip(s, from, "["); strings.HasPrefix(s[from-1:], Redacted) {
		return 0, 0
	}
	if quote := skip(s, from, `\`); quote < len(s) && (s[quote] == '"' || s[quote] == '\'') {
		return quote + 1, closing(s, quote+1, s[from:quote+1])
	}
	to = until(s, from, valueEnds)
	// In a chain of errors, such as "fetching token: connection refused", the colon is followed by more than one word.
	chained := strings.HasPrefix(s[i:], ": ") && strings.HasPrefix(s[to:], " ") && isProse(s[from:to])
	if chained && c != password && (c != header || !isScheme(s[from:to])) {
		return 0, 0
	}
	switch c {
	case header:
		to = until(s, from, "\r\n\"']}")
	case password: // may hold any punctuation
		to = until(s, from, " \t\r\n\"")
	}
	return from, to
}

// closing finds the quote that ends a string, passing over those that are escaped.
func closing(s string, i int, quote string) int {
	for ; i < len(s) && !strings.HasPrefix(s[i:], quote); i++ {
		if s[i] == '\\' {
			i++
		}
	}
	return min(i, len(s))
}

// isProse reports whether s looks like a word of a sentence, or a status code.
func isProse(s string) bool {
	return len(s) <= 3 || len(s) <= len("authentication") && strings.Trim(s[1:], "abcdefghijklmnopqrstuvwxyz.:") == ""
}

func isScheme(s string) bool {
	switch strings.ToLower(s) {
	case "bearer", "basic", "digest", "token", "negotiate", "apikey", "key", "jwt", "aws":
		return true
	}
	return false
}

func skip(s string, i int, set string) int { return len(s) - len(strings.TrimLeft(s[i:], set)) }

func until(s string, i int, set string) int {
	if n := strings.IndexAny(s[i:], set); n >= 0 {
		return i + n
	}
	return len(s)
}
