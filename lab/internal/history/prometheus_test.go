package history

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestAGapInFiringEndsASpell(t *testing.T) {
	var found []series
	if err := json.Unmarshal([]byte(`[{"metric":{"service":"a"},"values":[[10,"1"],[11,"1"],[13,"1"]]},
		{"metric":{"service":"b"},"values":[[12,"1"]]}]`), &found); err != nil {
		t.Fatal(err)
	}
	var got [][2]int64
	for _, a := range spells(found) {
		got = append(got, [2]int64{a.Start.Unix(), a.End.Unix()})
	}
	if want := [][2]int64{{10, 12}, {12, 13}, {13, 14}}; !slices.Equal(got, want) {
		t.Errorf("spells = %v, want %v", got, want)
	}
}
