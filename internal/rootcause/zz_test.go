//go:build zz

package rootcause

import (
	"context"
	"encoding/json"
	"fmt"
	"github.com/epicenter-dev/epicenter/internal/callgraph"
	"github.com/epicenter-dev/epicenter/internal/lifecycle"
	"github.com/epicenter-dev/epicenter/internal/wire"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestZZ(t *testing.T) {
	sets, _ := filepath.Glob(os.Getenv("S") + "/baseline")
	show := regexp.MustCompile("^(" + os.Getenv("V") + ")$")
	for _, base := range sets {
		b, _, err := wire.Read(context.Background(), strings.NewReplacer(strings.Fields(os.Getenv("X"))...).Replace(base))
		if err != nil {
			t.Fatal(err)
		}
		var ms []*Model
		ws := strings.Split(os.Getenv("W"), "/")
		for _, w := range ws {
			t0 := time.Now()
			st := Settings{Seed: 1, Without: strings.Fields(w)}
			if w == "paper" {
				st = Settings{Paper: true, Epochs: 30}
			}
			m, err := Train(b, st)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Println(base, m, m.Loss, time.Since(t0))
			ms = append(ms, m)
		}
		cases, _ := filepath.Glob(filepath.Dir(base) + "/*/truth.json")
		tot := make([]map[string]float64, len(ms))
		for i := range tot {
			tot[i] = map[string]float64{}
		}
		for _, c := range cases {
			var tr struct {
				Healthy bool
				Label   string
				Stages  []string
				Faults  []struct{ Label, Detail string }
				Object  struct{ Service string }
			}
			raw, _ := os.ReadFile(c)
			json.Unmarshal(raw, &tr)
			d, _, _ := wire.Read(context.Background(), filepath.Dir(c)+"/telemetry")
			if len(tr.Faults) > 0 {
				tr.Label = tr.Faults[0].Label[:7] + " " + tr.Faults[0].Detail
			}
			pl := new(lifecycle.State)
			pl.Apply(d)
			_, now := d.Period()
			now = max(now, pl.Latest())
			gs := append(pl.Attach(callgraph.Build(d.Spans, d.Logs)), pl.PodGraphs(now.Add(-2*time.Minute), now)...)
			name := filepath.Base(filepath.Dir(base))
			name = name[:1] + name[len(name)-1:] + filepath.Base(filepath.Dir(c))
			if re := os.Getenv("G"); re != "" && show.MatchString(name) {
				k := 0
				for _, g := range gs {
					if slices.ContainsFunc(g.Nodes, func(n callgraph.Node) bool {
						return re == "fail" && n.Span.Failed || re == "pod" && (n.Parent < 0 && n.Op.Role == callgraph.Platform)
					}) && (k < 1 || re == "pod") {
						k++
						dep := map[int]int{-1: 0}
						for i, n := range g.Nodes {
							dep[i] = dep[n.Parent] + 1
							if re == "pod" {
								if i == 0 {
									fmt.Print("\n  ", n.For.Pod, n.Span.Start.UTC().Format(" 04:05"))
								} else {
									fmt.Print(" ", n.Op.Name, "=", n.Own.Round(time.Millisecond))
								}
								continue
							}
							fmt.Printf("%*s%.50s k%d +%v %v own %v F%v A%v\n", dep[i], "", n.Op, n.Span.Kind, n.Span.Start.Sub(g.Nodes[0].Span.Start).Milliseconds(), n.Span.Duration().Milliseconds(), n.Own.Milliseconds(), n.Span.Failed, n.Adopted)
						}
					}
				}
				fmt.Println()
			}
			for mi, m := range ms {
				T := tot[mi]
				s := Summarize(m, gs, callgraph.Loose(d.Logs), d.Series)
				su := m.suspects(s)
				inc := len(groupByCause(su, s.services()))
				var names []string
				line := ""
				right, wrong := 0.0, 0.0
				for i, x := range su {
					if !slices.Contains(names, x.service.Name) {
						names = append(names, x.service.Name)
					}
					if x.service.Name == tr.Object.Service {
						right = max(right, x.score)
					} else {
						wrong = max(wrong, x.score)
					}
					if i < 3 {
						a := ""
						if x.alarming() {
							a = "!"
						}
						r, _, _ := x.telling().verdict()
						line += fmt.Sprintf(" | %s%s %.2f %s/%.4s", a, strings.TrimSuffix(strings.TrimPrefix(x.service.Name, "ts-"), "service"), x.score, r, x.stage)
					}
				}
				rank := slices.Index(names, tr.Object.Service) + 1
				if tr.Healthy {
					if inc > 0 {
						T["fa"]++
					}
				} else {
					T["n"]++
					T["margin"] += right - wrong
					if rank == 1 {
						T["top1"]++
						if slices.Contains(tr.Stages, string(su[0].stage)) {
							T["stage"]++
						}
					}
					if rank > 0 && rank <= 3 {
						T["top3"]++
					}
					if inc > 0 {
						T["noticed"]++
					}
					if inc > 1 {
						T["multi"]++
					}
					e := m.Explainer(nil)
					if os.Getenv("CTX") != "" {
						e = m.Explainer(s)
					}
					n, h := 0.0, 0.0
					for i := range gs {
						if slices.ContainsFunc(gs[i].Nodes, func(n callgraph.Node) bool { return n.Op.Service == tr.Object.Service }) {
							n++
							if x := e.Suspects(&gs[i]); len(x) > 0 && x[0].Service == tr.Object.Service {
								h++
							}
						}
					}
					T["graphHR"] += h / max(1, n)
					line = fmt.Sprintf(" hr%.2f", h/max(1, n)) + line
				}
				if mi > 0 {
					continue
				}
				if os.Getenv("Q") == "" || !tr.Healthy && rank != 1 || tr.Healthy && inc > 0 {
					fmt.Printf("%s %s %.40s rank%d inc%d%s\n", name, tr.Object.Service, tr.Label, rank, inc, line)
				}
				if show.MatchString(name) {
					for i, x := range su {
						if i < 2 || x.service.Name == tr.Object.Service {
							fmt.Println("   ", x.service, x.stage, x.score, x.victims)
							for _, f := range x.findings[:min(3, len(x.findings))] {
								e := f.describe(false)
								fmt.Printf("        %.2f %v %.170s: %s / %s (n0 %d) %v\n", f.strength, f.alarming, e.What, e.Seen, e.Usual, m.Counts[f.Trial], f.Follows)
							}
						}
					}
				}
			}
		}
		for i, T := range tot {
			T["margin"] = math.Round(T["margin"]/T["n"]*1000) / 1000
			T["graphHR"] = math.Round(T["graphHR"]/T["n"]*1000) / 1000
			fmt.Println("==", ws[i], T)
		}
	}
}
