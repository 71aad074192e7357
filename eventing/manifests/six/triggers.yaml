# Written by `make generate`. `epicenter install` fills in the namespace, images and tokens.
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: cascade
  namespace: epicenter
spec:
  broker: epicenter
  filter:
    attributes:
      type: dev.epicenter.graph.scored.v1
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: cascade
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: graph
  namespace: epicenter
spec:
  broker: epicenter
  filter:
    attributes:
      type: dev.epicenter.telemetry.stored.v1
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: graph
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: ingest
  namespace: epicenter
spec:
  broker: epicenter
  filter:
    attributes:
      type: dev.epicenter.tick.v1
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: ingest
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: predict
  namespace: epicenter
spec:
  broker: epicenter
  filter:
    attributes:
      type: dev.epicenter.graph.scored.v1
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: predict
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: retrain
  namespace: epicenter
spec:
  broker: epicenter
  filter:
    attributes:
      type: dev.epicenter.training.due.v1
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: retrain
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: score
  namespace: epicenter
spec:
  broker: epicenter
  filter:
    attributes:
      type: dev.epicenter.graph.built.v1
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: score
