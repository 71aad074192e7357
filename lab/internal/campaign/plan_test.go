package campaign

import (
	"fmt"
	"slices"
	"testing"

	"github.com/epicenter-dev/epicenter/lab/internal/app"
)

func describe(lanes []*lane) (lines []string) {
	for _, l := range lanes {
		for _, e := range l.episodes {
			line := fmt.Sprint(e.label, e.cold, e.deploy)
			for _, f := range e.faults {
				line += f.Service + f.Detail
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func TestTheSeedDecidesThePlan(t *testing.T) {
	if first := describe(plan(1, 4, slices.Repeat(Round, 3))); !slices.Equal(first, describe(plan(1, 4, slices.Repeat(Round, 3)))) || slices.Equal(first, describe(plan(2, 4, slices.Repeat(Round, 3)))) {
		t.Error("one seed must give one plan, and another seed another")
	}
}

func TestEveryPlannedFaultCanShow(t *testing.T) {
	const rounds = 40
	counts := map[string]int{}
	for _, l := range plan(1, 6, slices.Repeat(Round, rounds)) {
		for _, e := range l.episodes {
			counts[e.label]++
			for _, f := range e.faults {
				if cold := slices.Contains(e.cold, f.Service); cold != (f.moment != running) {
					t.Errorf("%s %s: cold = %t", f.Label, f.Detail, cold)
				}
				if f.moment != running && len(e.cold) > 1 {
					t.Errorf("%s would strike %v as well", f.Label, e.cold)
				}
				if !slices.ContainsFunc(l.app.Requests, func(c app.Call) bool { return l.app.Reaches(c, f.Service) }) {
					t.Errorf("no request reaches %s", f.Service)
				}
			}
			if e.label == twoFaults && e.faults[0].Service == e.faults[1].Service {
				t.Errorf("both faults are in %s", e.faults[0].Service)
			}
		}
	}
	for label := range kinds {
		if counts[label] != rounds {
			t.Errorf("%d episodes of %s, want %d", counts[label], label, rounds)
		}
	}
}
