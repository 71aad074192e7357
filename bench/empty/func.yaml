specVersion: 0.36.0
name: empty
runtime: go
created: 2027-01-01T00:00:00Z
build:
  builder: host
deploy:
  labels:
  - {key: networking.knative.dev/visibility, value: cluster-local}
