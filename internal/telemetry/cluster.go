package telemetry

// An Object is one version of a Kubernetes object, cut down to what analysis reads.
type Object struct {
	Kind, Namespace, Name, UID string
}

// An Event is a Kubernetes Event, of either API group.
type Event struct {
	Namespace, Name, UID string
}

// An Audit is one entry of the API server's audit log.
type Audit struct {
	ID string
}
