// Package mark tells the telemetry of the recorded applications from all else on a shared cluster.
//
// Most of the activator's spans name no namespace. So the load generator begins each trace id with a mark of the
// namespace that it calls, which leaves random the seven bytes that W3C Trace Context asks for.
package mark

import "hash/crc32"

// Prefix begins the name of each recorded namespace, and of each recorder's subscription to the relay.
const Prefix = "lab-"

// A Mark is the start of a trace id.
type Mark [6]byte

// Of returns the mark of a namespace.
func Of(namespace string) Mark {
	sum := crc32.ChecksumIEEE([]byte(namespace))
	return Mark{'l', 'a', 'b', byte(sum >> 16), byte(sum >> 8), byte(sum)}
}

// In returns the mark that a trace id begins with, if any.
func In(trace [16]byte) (Mark, bool) { return Mark(trace[:]), string(trace[:3]) == "lab" }
