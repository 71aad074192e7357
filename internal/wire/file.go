package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/history"
)

// headBytes are looked at to tell a file's format.
const headBytes = 64 << 10

// Limits on one unit of a file, after decompression. A file of many may be of any size. Only tests change them.
var (
	maxDocumentBytes int64 = 256 << 20
	maxYAMLBytes     int64 = 128 << 20
	maxListBytes     int64 = 2 << 30 // of Kubernetes objects in JSON, which are read one at a time
	maxRowBytes      int64 = 1 << 20
)

var (
	errUnknown  = errors.New("not in a format that Epicenter reads")
	errCutShort = errors.New("cut short: the rest is missing")
)

func knownFormats() string {
	return "it takes OTLP, Jaeger, Tempo, Zipkin, Kubernetes, Alertmanager and Prometheus files, and CSV with the columns " + history.Columns()
}

// file queues all the pieces of a file.
func (q *queue) file(in *input) {
	q.open = &piece{input: in}
	end := q.position + in.size
	if err := q.read(in); err != nil {
		q.open.documents = append(q.open.documents, damage("", withoutPath(err)))
	}
	q.open.last, q.position = true, end
	_ = q.send() // fails only when nobody is listening
}

func (q *queue) read(in *input) (err error) {
	if in.refusal != nil {
		return in.refusal
	}
	file := os.Stdin
	if in.path != standardInput {
		if file, err = os.Open(in.path); err != nil {
			return err
		}
		defer file.Close()
	}
	plain, err := decompress(readerFunc(func(p []byte) (int, error) {
		n, err := file.Read(p)
		q.position += int64(n)
		return n, err
	}))
	if err != nil {
		return err
	}
	defer plain.Close()
	return q.split(plain)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// peek returns the first bytes of r, and a reader of the whole. An error is left for whoever reads that far.
func peek(r io.Reader) ([]byte, *bufio.Reader) {
	var failure error
	buffered := bufio.NewReaderSize(readerFunc(func(p []byte) (n int, _ error) {
		if failure == nil {
			if n, failure = r.Read(p); errors.Is(failure, io.ErrUnexpectedEOF) {
				failure = errCutShort
			}
		}
		return n, failure
	}), headBytes)
	head, _ := buffered.Peek(headBytes)
	return head, buffered
}

var gzipMagic, zstdMagic = []byte("\x1f\x8b"), []byte("\x28\xb5\x2f\xfd")

func decompress(r io.Reader) (io.ReadCloser, error) {
	head, r := peek(r)
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		return gzip.NewReader(r)
	case bytes.HasPrefix(head, zstdMagic):
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

// split tells a file's syntax from its first bytes, and cuts it into documents.
func (q *queue) split(plain io.Reader) error {
	head, r := peek(plain)
	if next := protobufFraming(head); next != nil {
		return q.protobuf(r, next)
	}
	if isSnappy(head) {
		return q.remoteWrite(r)
	}
	head, r = peek(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if bytes.Contains(head, []byte("\r")) && !bytes.Contains(head[:max(0, len(head)-1)], newline) { // as Excel for Mac saves
		head, r = peek(transform.NewReader(r, returnsToNewlines))
	}
	text := bytes.TrimSpace(head)
	if len(text) == 0 && len(head) < headBytes {
		_, err := r.WriteTo(io.Discard)
		return err
	}
	if len(text) == 0 || text[0] == '{' {
		return q.json(head, r)
	}
	if header, ok := history.FindHeader(head); ok {
		q.open.fatal = header.Read(rowLimit(r), func(b *telemetry.Batch) error {
			q.open.documents = append(q.open.documents, decoded(b, header.Kind()+" table", nil))
			return q.send()
		})
		return nil
	}
	switch {
	case isYAML(head):
		return q.yaml(r)
	case isJSONArray(text) || hasJSONLine(head):
		return q.json(head, r)
	}
	return errUnknown
}

var returnsToNewlines = runes.Map(func(c rune) rune {
	if c == '\r' {
		return '\n'
	}
	return c
})

// A budget is a reader that fails when more than limit bytes are read between two calls of renew.
type budget struct {
	r           io.Reader
	limit, used int64
}

func (b *budget) renew() { b.used = 0 }

func (b *budget) Read(p []byte) (int, error) {
	if b.used > b.limit {
		return 0, tooLarge(b.limit)
	}
	n, err := b.r.Read(p[:min(len(p), headBytes)])
	b.used += int64(n)
	return n, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("one document or row is larger than the limit of %d MiB: split it", limit>>20)
}

func rowLimit(r io.Reader) io.Reader {
	row := &budget{r: r, limit: maxRowBytes}
	return readerFunc(func(p []byte) (int, error) {
		n, err := row.Read(p)
		if bytes.IndexByte(p[:n], '\n') >= 0 {
			row.renew()
		}
		return n, err
	})
}
