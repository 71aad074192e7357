package history

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// A table is one kind of file.
type table struct {
	name  string
	needs []string
	add   func(*reader)
}

// tables are tried in order: a file is the first for which it has the columns.
var tables = []table{
	{"alerts", []string{"start", "alertname"}, (*reader).alert},
	{"faults", []string{"start", "end", "workload"}, func(r *reader) { r.interval(&r.batch.Faults, "workload") }},
	{"outages", []string{"start", "end", "service"}, func(r *reader) { r.interval(&r.batch.Outages, "service") }},
	{"metrics", []string{"time", "workload"}, (*reader).metrics},
	{"placement", []string{"workload", "node"}, (*reader).placement},
	{"calls", []string{"from", "to"}, (*reader).call},
}

// Columns describes the known tables, for a message about a file that is none of them.
func Columns() string {
	var all []string
	for _, t := range tables {
		all = append(all, fmt.Sprintf("%s (%s)", strings.Join(t.needs, ","), t.name))
	}
	return strings.Join(all, "; ")
}

func match(columns map[string]int) *table {
	for i, t := range tables {
		if !slices.ContainsFunc(t.needs, func(name string) bool { _, ok := columns[name]; return !ok }) {
			return &tables[i]
		}
	}
	return nil
}

func place(names []string) map[string]int {
	columns := map[string]int{}
	for i, name := range names {
		if key := canonical(name); key != "" {
			columns[key] = i
		}
	}
	return columns
}

// canonical returns our name for a column, or "". Case, spaces and punctuation do not matter.
func canonical(name string) string {
	key := strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, name)
	switch key = strings.TrimSuffix(key, "utc"); key {
	case "start", "end", "time", "alertname", "service", "instance", "workload", "namespace", "node", "domain", "from", "to":
		return key
	case "starttime", "startsat", "startedat":
		return "start"
	case "endtime", "endsat", "endedat":
		return "end"
	case "timestamp", "datetime":
		return "time"
	case "zone", "faultdomain", "failuredomain":
		return "domain"
	case "caller":
		return "from"
	case "callee":
		return "to"
	}
	return ""
}

func (r *reader) alert() {
	a := telemetry.Alert{Name: r.required("alertname"), Instance: r.text("instance")}
	a.Service = telemetry.Workload(r.text("namespace"), r.text("service"))
	if a.Start, a.End = r.period(); r.sound() {
		r.batch.Alerts = append(r.batch.Alerts, a)
	}
}

func (r *reader) interval(list *[]telemetry.Interval, column string) {
	start, end := r.period()
	if target := r.workload(column); r.sound() {
		*list = append(*list, telemetry.Interval{Target: target, Start: start, End: end})
	}
}

func (r *reader) call() {
	if c := (telemetry.Call{From: r.workload("from"), To: r.workload("to")}); r.sound() {
		r.batch.Calls = append(r.batch.Calls, c)
	}
}

func (r *reader) placement() {
	if p := (telemetry.Placement{Workload: r.workload("workload"), Node: r.text("node"), Domain: r.text("domain")}); r.sound() {
		r.batch.Placements = append(r.batch.Placements, p)
	}
}

func (r *reader) metrics() {
	at, workload := r.time(r.columns["time"]), r.workload("workload")
	if r.measures == nil {
		r.findMeasures()
	}
	for i := range r.measures {
		r.measures[i].value = r.number(r.measures[i].column)
	}
	if !r.sound() {
		return
	}
	places, known := r.series[workload]
	if !known {
		places.source = &telemetry.Source{Service: workload}
		if namespace, service, ok := strings.Cut(workload, "/"); ok && namespace != "" && service != "" {
			places.source = &telemetry.Source{Namespace: namespace, Service: service}
		}
		places.ends = make([]int, len(r.measures))
		r.series[workload] = places
	}
	for i, m := range r.measures {
		if math.IsNaN(m.value) {
			continue
		}
		if places.ends[i] == 0 {
			r.batch.Series = append(r.batch.Series, telemetry.Series{Name: m.name, Source: places.source})
			places.ends[i] = len(r.batch.Series)
		}
		s := &r.batch.Series[places.ends[i]-1]
		s.Samples = append(s.Samples, telemetry.Sample{Time: at, Value: m.value})
	}
}

// A measure is a column of a metric, with its value in the current row.
type measure struct {
	column int
	name   string
	value  float64
}

// seriesPlaces finds a workload's series in the batch. For each measure, ends holds its series' index plus one.
type seriesPlaces struct {
	source *telemetry.Source
	ends   []int
}

func (r *reader) findMeasures() {
	for i, name := range r.names {
		if name = strings.TrimSpace(name); name != "" && canonical(name) == "" {
			r.measures = append(r.measures, measure{column: i, name: scrub.Name(name)})
		}
	}
	if r.measures == nil {
		r.fail(r.columns["workload"], errors.New("has no metric beside it: add a column for each"))
	}
}

func (r *reader) period() (start, end telemetry.Time) {
	start = r.time(r.columns["start"])
	if i, ok := r.columns["end"]; ok && !isMissing(r.cells[i]) {
		if end = r.time(i); r.err == nil && end < start {
			r.fail(i, errors.New("is before the start"))
		}
	}
	return start, end
}

func (r *reader) workload(column string) string {
	return telemetry.Workload(r.text("namespace"), r.required(column))
}

func (r *reader) required(column string) string {
	text := r.text(column)
	if text == "" {
		r.fail(r.columns[column], errors.New("is empty"))
	}
	return text
}

func (r *reader) text(column string) string {
	i, ok := r.columns[column]
	if !ok {
		return ""
	}
	if !utf8.ValidString(r.cells[i]) {
		r.fail(i, errors.New("is not UTF-8: save the file as CSV UTF-8"))
	}
	return scrub.Name(r.cells[i])
}

func (r *reader) time(i int) telemetry.Time {
	t, err := r.style.time(r.cells[i])
	r.fail(i, err)
	return t
}

func (r *reader) number(i int) float64 {
	x, err := r.style.number(r.cells[i], r.delimiter)
	r.fail(i, err)
	return x
}

func (r *reader) fail(i int, cause error) {
	if cause != nil && r.err == nil {
		r.err = fmt.Errorf("line %d, column %d (%.40q): %.60q %w", r.line, i+1, strings.TrimSpace(r.names[i]), scrub.Name(r.cells[i]), cause)
	}
}
