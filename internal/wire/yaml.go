package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// isYAML reports whether the first line that is no comment starts a document, a mapping or a list of mappings.
func isYAML(head []byte) bool {
	for line := range bytes.Lines(head) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			ok, _ := regexp.Match(`^(---|%YAML|(- +)?["']?[A-Za-z][\w.-]*["']? *:( |$))`, line)
			return ok
		}
	}
	return false
}

func (q *queue) yaml(r io.Reader) error {
	limited := &budget{r: r, limit: maxYAMLBytes}
	documents := yamlstream.NewYAMLReader(bufio.NewReader(limited))
	for n := 1; ; n++ {
		place := fmt.Sprintf("document %d", n)
		limited.renew()
		data, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return q.add(damage(place, err))
		}
		if err := q.add(document{place, data, decodeYAML}); err != nil {
			return err
		}
	}
}

func decodeYAML(data []byte) (*telemetry.Batch, string, error) {
	if bytes.HasPrefix(data, []byte("%YAML")) { // the reader has parted the directive from its document
		return nil, "", nil
	}
	value, err := yaml.YAMLToJSON(data)
	if err != nil {
		return nil, "", errors.New(scrub.Name(err.Error()))
	}
	if string(value) == "null" { // only comments
		return nil, "", nil
	}
	return decodeJSON(value)
}
