package otlp

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A scanner steps through JSON whose shape its caller knows. Its strings are parts of text. Once it has failed, it
// returns zero values and every loop over it ends, so callers check only at the end.
type scanner struct {
	text   string
	at     int
	fresh  bool // an object or array was just opened, so no comma is due
	failed bool
}

func (s *scanner) require(ok bool) {
	if !ok {
		s.failed, s.at = true, len(s.text)
	}
}

// peek moves to the next byte that is no space, and returns it, or zero at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) expect(c byte) {
	if s.peek() == c {
		s.at++
	} else {
		s.require(false)
	}
}

func (s *scanner) open(c byte) {
	s.expect(c)
	s.fresh = true
}

// more moves to the next member or element, or else past the closing bracket.
func (s *scanner) more(closing byte) bool {
	c, fresh := s.peek(), s.fresh
	s.fresh = false
	switch {
	case c == closing:
		s.at++
		return false
	case !fresh && c == ',':
		s.at++
	default:
		s.require(fresh)
	}
	return !s.failed
}

// key reads a member's name, in which there must be no escape, and the colon.
func (s *scanner) key() string {
	s.expect('"')
	rest := s.text[s.at:]
	for i := range len(rest) { // names are too short to repay a call of IndexByte
		if c := rest[i]; c == '"' {
			s.at += i + 1
			s.expect(':')
			return rest[:i]
		} else if c == '\\' {
			break
		}
	}
	s.require(false)
	return ""
}

// quoted reads a string as it is written, with its quotes.
func (s *scanner) quoted() string {
	s.expect('"')
	for start := s.at - 1; !s.failed; {
		n := strings.IndexByte(s.text[s.at:], '"')
		if s.require(n >= 0); n < 0 {
			break
		}
		s.at += n + 1
		backslashes := 0
		for s.text[s.at-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return s.text[start:s.at]
		}
	}
	return `""`
}

func (s *scanner) string() string {
	quoted := s.quoted()
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, err := jsontext.AppendUnquote(nil, quoted)
	s.require(err == nil)
	return string(text)
}

// literal reads a number, true, false or null, without checking its spelling.
func (s *scanner) literal() string {
	s.peek()
	start := s.at
	for s.at < len(s.text) && inLiteral(s.text[s.at]) {
		s.at++
	}
	text := s.text[start:s.at]
	s.require(text != "")
	return text
}

func inLiteral(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || c == '-' || c == '+' || c == '.' || c == 'E'
}

// natural reads a whole number up to limit, quoted or not.
func (s *scanner) natural(limit uint64) (n uint64) {
	quoted := s.peek() == '"'
	if quoted {
		s.at++
	}
	rest, i := s.text[s.at:], 0
	for ; i < len(rest) && rest[i]-'0' <= 9; i++ {
		n = 10*n + uint64(rest[i]-'0')
	}
	if s.at += i; quoted {
		s.expect('"')
	}
	s.require(i > 0 && i < 20 && n <= limit)
	return n
}

// skip passes over any value, unless it is deeper than attributes are in practice.
func (s *scanner) skip(depth int) {
	s.require(depth < 64)
	switch s.peek() {
	case '"':
		s.quoted()
	case '{':
		for s.open('{'); s.more('}'); s.skip(depth + 1) {
			s.key()
		}
	case '[':
		for s.open('['); s.more(']'); {
			s.skip(depth + 1)
		}
	default:
		s.literal()
	}
}
