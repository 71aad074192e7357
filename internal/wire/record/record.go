// Package record decodes lists of JSON records so that a damaged one costs no other, and no error quotes a value.
package record

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// Lenient accepts repeated names and invalid UTF-8, as most JSON parsers do.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Unmarshal decodes one value.
func Unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into, Lenient)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not valid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		for member := range mismatch.JSONPointer.Tokens() {
			return fmt.Errorf("%.40q has the wrong type or form", member)
		}
		return errors.New("it has the wrong type")
	}
	return err
}

// IsArray reports whether data starts an array.
func IsArray(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) }

// Each yields the values that decode, and counts the others in b as skipped. The noun says what they are.
func Each[T any](b *telemetry.Batch, noun string, values []jsontext.Value) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, value := range values {
			var record T
			if err := Unmarshal(value, &record); err != nil {
				b.Skip(noun, fmt.Sprintf("damaged %s: %v", noun, err), 1)
			} else if !yield(record) {
				return
			}
		}
	}
}

// Text is a string, or any other value as it was written: writers differ on whether they quote numbers.
type Text string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *Text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '{', '[', 'n':
		return dec.SkipValue()
	}
	token, err := dec.ReadToken()
	if err == nil {
		*t = Text(token.String())
	}
	return err
}
