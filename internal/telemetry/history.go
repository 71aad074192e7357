package telemetry

// An Alert is one episode of an alert. Its name, service, instance and start identify it:
// a later notice of the same episode may add its end.
type Alert struct {
	Name, Service, Instance string
	Start, End              Time // End is zero while it fires
}

// An Interval is an outage of a service, or a fault of a workload.
type Interval struct {
	Target     string
	Start, End Time // End is zero while it is open
}

// A Call says that one workload calls another.
type Call struct{ From, To string }

// A Placement says where a workload runs.
type Placement struct{ Workload, Node, Domain string }
