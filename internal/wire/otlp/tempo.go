package otlp

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// tempoUnmarshaler reads OTLP's JSON, and the dialect of Tempo and of plain protobuf libraries: ids in base64, or in
// hex without their leading zeros.
type tempoUnmarshaler struct{ ptrace.JSONUnmarshaler }

var idMember = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:trace|span|parentSpan|parent_span)(?:Id|_id)"\s*:\s*"[^"]+"`)
})

func (u tempoUnmarshaler) UnmarshalTraces(body []byte) (ptrace.Traces, error) {
	traces, err := u.JSONUnmarshaler.UnmarshalTraces(body)
	if err == nil {
		return traces, nil
	}
	return u.JSONUnmarshaler.UnmarshalTraces(idMember().ReplaceAllFunc(body, hexMember))
}

// hexMember respells an id. One that is in no known form becomes empty, so that its span alone is set aside.
func hexMember(member []byte) []byte {
	parts := strings.Split(string(member), `"`)
	key, id, size := parts[1], strings.ReplaceAll(parts[3], `\/`, "/"), 8
	if strings.HasPrefix(key, "trace") {
		size = 16
	}
	raw, err := base64.StdEncoding.DecodeString(id)
	if err == nil && strings.HasSuffix(id, "=") {
		id = hex.EncodeToString(raw)
	}
	id = strings.Repeat("0", max(0, 2*size-len(id))) + id
	if raw, err := hex.DecodeString(id); err != nil || len(raw) != size {
		id = ""
	}
	return []byte(`"` + key + `":"` + id + `"`)
}
