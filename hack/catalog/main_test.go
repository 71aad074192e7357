package main

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestEveryEventTypeHasItsCurrentSchema(t *testing.T) {
	source, err := os.ReadFile("../../eventing/eventing.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`"(dev\.epicenter\.[a-z.]+v\d+)"`).FindAllSubmatch(source, -1) {
		if !slices.ContainsFunc(events, func(e event) bool { return e.Type == string(match[1]) }) {
			t.Errorf("%s is not in the table of events", match[1])
		}
	}
	for _, e := range events {
		want, err := e.schema()
		if got, _ := os.ReadFile("../../eventing/schemas/" + e.Type + ".json"); err != nil || string(got) != string(want) {
			t.Errorf("the schema of %s is out of date (%v): run 'go run ./hack/catalog'", e.Type, err)
		}
	}
}
