package forecast

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

func minute(m float64) telemetry.Time { return telemetry.Time((1e6+m)*60e3) * 1e6 }

func interval(from, to float64) telemetry.Interval {
	return telemetry.Interval{Target: "a", Start: minute(from), End: minute(to)}
}

func open(from float64) telemetry.Interval {
	return telemetry.Interval{Target: "a", Start: minute(from)}
}

func TestLabels(t *testing.T) {
	for _, tc := range []struct {
		name     string
		episodes []telemetry.Interval
		horizon  time.Duration
		want     string
	}{
		{"an onset on a step is foreseen strictly before it", []telemetry.Interval{interval(4, 6)}, 2 * time.Minute, "..++xx.."},
		{"an episode between steps still counts", []telemetry.Interval{interval(4.25, 4.5)}, 2 * time.Minute, "...++..."},
		{"inside one episode the next is not asked for", []telemetry.Interval{interval(2, 4), interval(5, 6)}, 2 * time.Minute, "++xx+x.."},
		{"no horizon asks what is open", []telemetry.Interval{interval(-3, 1), open(5.5)}, 0, "+.....++"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := ""
			for _, label := range NewGrid(minute(0), minute(7.5), time.Minute).Labels(tc.episodes, tc.horizon) {
				got += ".+x"[label : label+1]
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestEpisodesJoinOverlapsAndLateEnds(t *testing.T) {
	got := Episodes([]telemetry.Interval{open(20), interval(3, 8), open(1), interval(1, 5), interval(4, 6), interval(8, 9), interval(25, 30)})
	if diff := cmp.Diff([]telemetry.Interval{interval(1, 8), interval(8, 9), open(20)}, got["a"]); diff != "" {
		t.Error(diff)
	}
}

func TestFoldsLeaveAGapOfOneHorizon(t *testing.T) {
	got := Grid{Step: time.Minute, Len: 100}.Folds(40, 2, 150*time.Second)
	if want := []Fold{{37, 40, 70}, {67, 70, 100}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMetricsDoNotDependOnOrderOrRepeats(t *testing.T) {
	var samples []telemetry.Sample
	for i, total := range []float64{0, 30, 60, 120, 180, 10, 30} { // it restarts from zero
		samples = append(samples, telemetry.Sample{Time: minute(float64(i) / 2), Value: total})
	}
	for seed := range uint64(20) {
		r, m := rand.New(rand.NewPCG(seed, 0)), Metrics{}
		for _, i := range r.Perm(len(samples)) {
			piece := samples[i:min(len(samples), i+1+r.IntN(3))]
			if err := m.Add(telemetry.Series{Source: &telemetry.Source{}, Kind: telemetry.Cumulative, Samples: piece}, time.Minute); err != nil {
				t.Fatal(err)
			}
		}
		var rates []float64
		for _, rate := range Readings(m.Sorted()[0], time.Minute) {
			rates = append(rates, rate)
		}
		if want := []float64{1, 2, 0.5}; !slices.Equal(rates, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, rates, want)
		}
	}
}
