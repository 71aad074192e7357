specVersion: 0.36.0
name: rollback
runtime: go
created: 2027-01-01T00:00:00Z
build:
  builder: host
deploy:
  serviceAccountName: rollback
  labels:
  - {key: networking.knative.dev/visibility, value: cluster-local}
  subscriptions:
  - source: epicenter
    filters: {type: dev.epicenter.diagnosis.opened.v1}
  - source: epicenter
    filters: {type: dev.epicenter.diagnosis.updated.v1}
