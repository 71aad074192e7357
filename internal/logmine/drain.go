package logmine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

const (
	// Wildcard stands for a word that varies.
	Wildcard = "<*>"
	// similarity is the share of a line's words that a template must have. Drain's is about a half,
	// but it sees values too, and it does not see the prefix that a logger puts on every line.
	similarity = 0.75
	// maxLeaf is the most templates of one service, level and length.
	maxLeaf = 128
)

// A Template is what some log lines of one service have in common.
type Template struct {
	Service string             `json:"service"`
	Level   telemetry.Severity `json:"level"` // Info, Warn or Error
	Text    string             `json:"text"`  // words and wildcards, with a space between
}

// A leaf is where Drain's tree leads. Its layers here are service, level and length. The first words are no layer,
// since they are often a logger's prefix or a value.
type leaf struct {
	service string
	level   telemetry.Severity
	length  int
}

type cluster struct {
	words []string
	id    uint64
	text  string
}

// Mine returns the templates of some lines, whatever their order: it reads the distinct ones, commonest first.
func Mine(records []*telemetry.Log) []Template {
	counts := map[Template]int{}
	var l line
	for _, r := range records {
		l.read(r)
		counts[Template{r.Source.Service, l.level, strings.ToValidUTF8(strings.Join(l.words[:l.n], " "), "_")}]++
	}
	tree := map[leaf][]cluster{}
	for _, t := range slices.SortedFunc(maps.Keys(counts), func(a, b Template) int { return cmp.Or(counts[b]-counts[a], compare(a, b)) }) {
		words := t.words()
		at := leaf{t.Service, t.Level, len(words)}
		if c := closest(tree[at], words, false); c != nil {
			for i, w := range words {
				if c.words[i] != w {
					c.words[i] = Wildcard
				}
			}
		} else if len(tree[at]) < maxLeaf {
			tree[at] = append(tree[at], cluster{words: words})
		}
	}
	var templates []Template
	for at, clusters := range tree {
		for _, c := range clusters {
			templates = append(templates, Template{at.service, at.level, strings.Join(c.words, " ")})
		}
	}
	slices.SortFunc(templates, compare)
	return slices.Compact(templates)
}

func (t Template) words() []string {
	return strings.FieldsFunc(t.Text, func(r rune) bool { return r == ' ' })
}

func compare(a, b Template) int {
	return cmp.Or(strings.Compare(a.Service, b.Service), cmp.Compare(a.Level, b.Level), strings.Compare(a.Text, b.Text))
}

// closest returns the cluster that shares most words with a line, or nil if none is similar.
// With fits, a cluster that the line fits exactly is similar however many wildcards it has.
func closest(clusters []cluster, words []string, fits bool) *cluster {
	var best *cluster
	most := -1
	for i := range clusters {
		same, wild := 0, 0
		for j, w := range clusters[i].words {
			if w == words[j] {
				same++
			} else if w == Wildcard {
				wild++
			}
		}
		if same == len(words) {
			return &clusters[i]
		}
		if same > most && (float64(same) >= similarity*float64(len(words)) || fits && same+wild == len(words)) {
			best, most = &clusters[i], same
		}
	}
	return best
}

// A Matcher matches lines to fixed templates. It is safe for concurrent use.
type Matcher struct{ tree map[leaf][]cluster }

// NewMatcher returns a matcher of the templates.
func NewMatcher(templates []Template) *Matcher {
	m := &Matcher{map[leaf][]cluster{}}
	for _, t := range templates {
		words := t.words()
		at := leaf{t.Service, t.Level, len(words)}
		m.tree[at] = append(m.tree[at], cluster{words, xxhash.Sum64String(t.Text) + uint64(t.Level), t.Text})
	}
	return m
}

// A Match says what kind of line a record is.
type Match struct {
	ID    uint64 // a hash of the template's text and level; for a line that has no template, just its level
	Text  string // the template's, or empty
	Level telemetry.Severity
}

// Match finds a record's template. Where the record states no level, its text may.
func (m *Matcher) Match(record *telemetry.Log) Match {
	var l line
	l.read(record)
	if c := closest(m.tree[leaf{record.Source.Service, l.level, l.n}], l.words[:l.n], true); c != nil {
		return Match{c.id, c.text, l.level}
	}
	return Match{ID: uint64(l.level), Level: l.level}
}
