package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/epicenter-dev/epicenter/internal/wire/kube"
	"github.com/epicenter-dev/epicenter/internal/wire/record"
)

// maxDamagedRun is how many damaged documents in a row end the reading of a file.
const maxDamagedRun = 1000

var newline = []byte("\n")

// isJSONArray tells an array of documents from text that starts with "[INFO]".
func isJSONArray(text []byte) bool {
	inner := bytes.TrimLeft(text, "[ \t\r\n")
	return text[0] == '[' && (len(inner) == 0 || inner[0] == '{' || inner[0] == ']')
}

// hasJSONLine reports whether the second line starts a known document, as it does where a file's start was cut off.
func hasJSONLine(head []byte) bool {
	_, rest, _ := bytes.Cut(head, newline)
	return bytes.HasPrefix(rest, []byte("{")) && identify(rest).name != ""
}

// json cuts a stream of JSON values into documents, whether each has one line or many.
func (q *queue) json(head []byte, r *bufio.Reader) error {
	if identify(head).name == kubernetes.name && len(head) == headBytes {
		if _, err := newDecoder(head).ReadValue(); errors.Is(err, io.ErrUnexpectedEOF) { // a long list
			b, err := kube.Read(&budget{r: r, limit: maxListBytes})
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				err = fmt.Errorf("byte %d: %w", syntax.ByteOffset, explain(err))
			}
			return q.add(decoded(b, kubernetes.name, err))
		}
	}
	s := jsonSplitter{rest: r, line: 1}
	s.limited = budget{r: &s, limit: maxDocumentBytes}
	s.values = jsontext.NewDecoder(&s.limited, record.Lenient)
	for {
		d, more := s.next()
		if d.decode != nil {
			if err := q.add(d); err != nil {
				return err
			}
		}
		if !more {
			return nil
		}
	}
}

func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), record.Lenient)
}

// A jsonSplitter finds the documents of a stream, and finds its way again after a damaged one.
type jsonSplitter struct {
	values  *jsontext.Decoder
	limited budget
	unread  [][]byte // a stack of what comes before rest
	rest    io.Reader
	line    int
	oneLine bool // the last good document had a single line
	damaged int  // documents in a row
}

func (s *jsonSplitter) Read(p []byte) (int, error) {
	top := len(s.unread) - 1
	if top < 0 {
		return s.rest.Read(p)
	}
	n := copy(p, s.unread[top])
	if s.unread[top] = s.unread[top][n:]; len(s.unread[top]) == 0 {
		s.unread = s.unread[:top]
	}
	return n, nil
}

func (s *jsonSplitter) unreadBytes(b []byte) {
	if len(b) > 0 {
		s.unread = append(s.unread, b)
	}
}

// next returns the next document, if there is one, and whether to go on.
func (s *jsonSplitter) next() (d document, more bool) {
	s.limited.renew()
	kind := s.values.PeekKind()
	unread := s.values.UnreadBuffer()
	blank := len(unread) - len(bytes.TrimLeft(unread, " \t\r\n"))
	s.line += bytes.Count(unread[:blank], newline)
	start, place := s.values.InputOffset()+int64(blank), fmt.Sprintf("line %d", s.line)

	var err error = &jsontext.SyntacticError{ByteOffset: start, Err: errors.New("no object or array starts here")}
	if kind == '{' || kind == '[' || blank == len(unread) {
		var value jsontext.Value
		if value, err = s.values.ReadValue(); err == nil {
			lines := bytes.Count(value, newline)
			s.line, s.oneLine, s.damaged = s.line+lines, lines == 0, 0
			return document{place, value.Clone(), decodeJSON}, true
		}
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok && errors.Is(err, io.EOF):
		return document{}, false
	case !ok:
		return damage(place, explain(err)), false
	}
	if s.damaged++; s.damaged > maxDamagedRun {
		return damage(place, fmt.Errorf("%d damaged documents in a row: the rest was not read", maxDamagedRun)), false
	}
	return s.resume(syntax, int(syntax.ByteOffset-start)), true
}

// resume reports a damaged document, whose fault lies that many bytes in, and goes on where another may start: at the
// next line in JSON lines, and otherwise at the next that begins with a brace.
func (s *jsonSplitter) resume(fault *jsontext.SyntacticError, at int) document {
	text := bytes.Clone(bytes.TrimLeft(s.values.UnreadBuffer(), " \t\r\n"))
	cause := explain(fault)
	at = min(max(at, 0), len(text))
	before := bytes.TrimRight(text[:at], "\r\n")
	if i := s.boundary(text[:min(at+1, len(text))]); i >= 0 { // the fault only showed in a later document
		before, cause = text[:i], errCutShort
	}
	place := fmt.Sprintf("line %d, column %d", s.line+bytes.Count(before, newline), len(before)-bytes.LastIndexByte(before, '\n'))

	for buffer := make([]byte, 4096); ; {
		if i := s.boundary(text); i >= 0 {
			s.line += bytes.Count(text[:i+1], newline)
			s.unreadBytes(text[i+1:])
			break
		}
		last := len(text) - 1 // may be the first half of a boundary
		s.line += bytes.Count(text[:last], newline)
		n, err := s.Read(buffer)
		if text = append(text[last:], buffer[:n]...); n == 0 && err != nil {
			break
		}
	}
	s.values = jsontext.NewDecoder(&s.limited, record.Lenient)
	return damage(place, cause)
}

func (s *jsonSplitter) boundary(text []byte) int {
	if s.oneLine {
		return bytes.Index(text, newline)
	}
	return bytes.Index(text, []byte("\n{"))
}

// explain says what a JSON error means, without the parser's own detail.
func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not valid JSON: %w", syntax.Err)
	}
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
