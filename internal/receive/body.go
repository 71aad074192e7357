package receive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/semaphore"
)

const (
	// MaxBody limits a request's body, before and after decompression.
	MaxBody = 32 << 20
	// laneBytes limits the bodies that wait in one lane to be stored. More is shed.
	laneBytes = MaxBody + 16<<20
	// requestBytes is what a request counts for beside its body.
	requestBytes = 32 << 10
)

// A Refusal is an error that says how to answer. Any other is answered with 503, since senders retry that and never a 500.
type Refusal struct {
	Status int
	Cause  error
}

func (r Refusal) Error() string { return r.Cause.Error() }

// Malformed returns the refusal of a body that can never be read, or nil for no error.
func Malformed(err error) error {
	if err == nil || errors.As(err, new(Refusal)) {
		return err
	}
	return Refusal{http.StatusBadRequest, err}
}

func unsupported(format string, args ...any) error {
	return Refusal{http.StatusUnsupportedMediaType, fmt.Errorf(format, args...)}
}

var (
	errTooLarge   = Refusal{http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d MiB, as sent or decompressed: send smaller batches", MaxBody>>20)}
	errOverloaded = Refusal{http.StatusServiceUnavailable, errors.New("overloaded: try again")}
)

// status returns the code that answers err, and sets the header that goes with it.
func status(w http.ResponseWriter, err error) int {
	refusal := Refusal{Status: http.StatusServiceUnavailable}
	if errors.As(err, &refusal); refusal.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	return refusal.Status
}

// Fail answers a request with an error.
func Fail(w http.ResponseWriter, err error) { http.Error(w, err.Error(), status(w, err)) }

// A ticket is one request's claim on the memory of a lane.
type ticket struct {
	lane *semaphore.Weighted
	held int64
}

func (t *ticket) take(bytes int) error {
	if !t.lane.TryAcquire(int64(bytes)) {
		return errOverloaded
	}
	t.held += int64(bytes)
	return nil
}

func (t *ticket) release() { t.lane.Release(t.held) }

// meteredBody charges a ticket for what is written to it, so that a small compressed body cannot hide its size.
type meteredBody struct {
	ticket *ticket
	data   bytes.Buffer
}

func (m *meteredBody) Write(p []byte) (int, error) {
	if m.data.Len()+len(p) > MaxBody {
		return 0, errTooLarge
	}
	if err := m.ticket.take(len(p)); err != nil {
		return 0, err
	}
	return m.data.Write(p)
}

// read returns a request's body, decompressed. Remote write's Snappy is part of that format, and is left to it.
func (t *ticket) read(r *http.Request) ([]byte, error) {
	if r.ContentLength > MaxBody {
		return nil, errTooLarge
	}
	if err := t.take(requestBytes); err != nil {
		return nil, err
	}
	body := meteredBody{ticket: t}
	var source io.Reader = http.MaxBytesReader(nil, r.Body, MaxBody)
	var err error
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity", "snappy":
		body.data.Grow(int(min(max(r.ContentLength, 0), 1<<20)))
	case "gzip":
		source, err = gzip.NewReader(source)
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBody)); err == nil {
			defer decoder.Close()
			source = decoder
		}
	default:
		return nil, unsupported("the content encoding %.40q is unknown: use gzip, zstd or none", encoding)
	}
	if err == nil {
		_, err = io.Copy(&body, source)
	}
	if errors.As(err, new(*http.MaxBytesError)) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errTooLarge
	} else if errors.As(err, new(net.Error)) {
		return nil, err // the sender was slow, and may try again
	}
	return body.data.Bytes(), Malformed(err)
}
