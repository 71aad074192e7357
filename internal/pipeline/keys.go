package pipeline

import "fmt"

// The folders of the bucket, beside heads/ and models/. Numbers in keys are padded, so that keys sort by them.
const (
	segments    = "segments/"  // input, as it was acknowledged
	inbox       = "inbox/"     // a marker for each segment that is in no batch yet
	batches     = "batches/"   // the plan of each step
	parts       = "parts/"     // what each part of graph and score gave
	platforms   = "platform/"  // the cluster's objects, as of a batch
	steps       = "steps/"     // what score made of each batch
	incidents   = "incidents/" // those that have ended
	outbox      = "outbox/"    // answers that wait for a destination
	deadLetters = "dead/"      // events that could not be delivered
	feedback    = "feedback/"  // users' verdicts
	memories    = "memory/"    // what a head names and is too large for it: a forecast's history, a training's data and checkpoint
	samples     = "samples/"   // requests to train on
	histories   = "history/"   // alerts, outages, faults and series to train on
	requests    = "requests/"  // a marker for each training that was asked for
)

func numbered(folder string, batch uint64) string { return fmt.Sprintf("%s%012d", folder, batch) }

func partPrefix(stage Stage, batch uint64) string {
	return numbered(parts, batch) + "-" + string(stage) + "-"
}

func partKey(stage Stage, batch uint64, part int) string {
	return fmt.Sprintf("%s%03d", partPrefix(stage, batch), part)
}
