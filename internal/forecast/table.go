package forecast

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
)

// Table lays out the measures of some named methods for a person, indented.
func Table(names []string, measures []Measures) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\t\taverage precision\tAUC\tprecision\trecall\tF1\tlead time")
	for i, m := range measures {
		fmt.Fprintf(w, "\t%s\t%.3f\t%.3f\t%.3f\t%.3f\t%.3f\t%v\n", names[i], m.AP, m.AUC, m.Precision, m.Recall, m.F1, time.Duration(m.LeadSeconds)*time.Second)
	}
	_ = w.Flush() // a strings.Builder cannot fail
	return text.String()
}

// String says when warnings are raised, or why none is.
func (p Policy) String() string {
	if p.Silent != "" {
		return "No warnings will be raised: " + p.Silent + "."
	}
	return fmt.Sprintf("A warning is raised at a probability of %.3g and clears below %.3g, for a budget of false alarms of %g a day.", p.Raise, p.Clear, p.Budget)
}
