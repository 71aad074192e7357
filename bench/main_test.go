package main

import (
	"errors"
	"strings"
	"testing"
)

func TestTheLastLineHoldsEveryVerdict(t *testing.T) {
	costs := func(ours, theirs seconds, err error) func() (seconds, seconds, error) {
		return func() (seconds, seconds, error) { return ours, theirs, err }
	}
	broken := errors.New("no peer")
	var out strings.Builder
	err := runMatching(&out, []comparison{
		{name: "a_fast", target: 2, measure: costs(1, 3, nil)},
		{name: "a_slow", target: 2, measure: costs(2, 3, nil)},
		{name: "a_cheap", target: 5, atMost: true, measure: costs(4, 1, nil)},
		{name: "a_dear", target: 5, atMost: true, measure: costs(6, 1, nil)},
		{name: "a_broken", target: 2, measure: costs(1, 3, broken)},
		{name: "left_out"},
	}, "^a_")
	const want = `{"a_broken":{"ratio":0,"target":2,"met":false},"a_cheap":{"ratio":4,"target":5,"met":true},` +
		`"a_dear":{"ratio":6,"target":5,"met":false},"a_fast":{"ratio":3,"target":2,"met":true},"a_slow":{"ratio":1.5,"target":2,"met":false}}`
	if !errors.Is(err, broken) || !strings.HasSuffix(out.String(), "\n"+want+"\n") {
		t.Errorf("got error %v and\n%s", err, &out)
	}
}

func TestTimingTakesTheBestRoundAfterWarmingUp(t *testing.T) {
	var now seconds
	costs := []seconds{1, 9, 6, 4, 5, 8}
	got, err := timePer(func() seconds { return now }, 2, func() error {
		now, costs = now+costs[0], costs[1:]
		return nil
	})
	if got != 2 || err != nil {
		t.Errorf("got %v, %v; want 2 s", got, err)
	}
}
