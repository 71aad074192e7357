# Written by `make generate`. `epicenter install` fills in the namespace, images and tokens.
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: graph-built-v1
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
      name: epicenter
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: graph-scored-v1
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
      name: epicenter
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: telemetry-stored-v1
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
      name: epicenter
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: tick-v1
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
      name: epicenter
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: training-due-v1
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
      name: epicenter
