# Who changed which workload, and what the API server refused. The recorder watches the objects themselves.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
- {level: None, verbs: [get, list, watch]}
- level: Request
  resources:
  - {group: serving.knative.dev, resources: [services]}
  - {group: eventing.knative.dev, resources: [triggers]}
  - {group: "", resources: [resourcequotas, pods/binding]}
- level: Metadata
  resources:
  - {group: "", resources: [pods]}
  - {group: apps, resources: [deployments, replicasets]}
  - {group: serving.knative.dev, resources: [revisions]}
- {level: None}
