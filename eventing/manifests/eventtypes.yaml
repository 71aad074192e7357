# Written by `make generate`. `epicenter install` fills in the namespace, images and tokens.
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: diagnosis-opened-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.diagnosis.opened.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: An incident has opened, with its cause.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: diagnosis-updated-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.diagnosis.updated.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: An open incident has a new cause, or a much larger impact.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: diagnosis-resolved-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.diagnosis.resolved.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: 'An incident has ended: it recovered, or its evidence stopped.'
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: outage-predicted-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.outage.predicted.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: An outage is likely within the horizon.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: outage-cleared-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.outage.cleared.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: A predicted outage has begun, or is no longer likely.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: outage-explained-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.outage.explained.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: An outage has begun, and these signals go with it.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: cascade-warned-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.cascade.warned.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: A workload is likely to fail next.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: cascade-cleared-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.cascade.cleared.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: A warned workload has failed, or is no longer likely to.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: model-promoted-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.model.promoted.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: A newly trained model is in use.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: model-rejected-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.model.rejected.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: A newly trained model was no better, and is not used.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: feedback-given-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.feedback.given.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: A user's verdict on an incident, sent to Epicenter.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: tick-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.tick.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: Wakes ingest to cut a batch.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: telemetry-stored-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.telemetry.stored.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: 'Wakes graph: a batch is stored.'
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: graph-built-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.graph.built.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: 'Wakes score: a batch''s call graphs are built.'
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: graph-scored-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.graph.scored.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: 'Wakes predict and cascade: a batch is diagnosed.'
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
---
apiVersion: eventing.knative.dev/v1beta3
kind: EventType
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: training-due-v1
  namespace: epicenter
spec:
  attributes:
  - name: type
    required: true
    value: dev.epicenter.training.due.v1
  - name: source
    required: true
  - name: specversion
    required: true
  - name: id
    required: true
  description: Wakes retrain for its next piece of work.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: epicenter
