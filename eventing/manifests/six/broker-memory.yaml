# Written by `make generate`. `epicenter install` fills in the namespace, images and tokens.
---
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  annotations:
    eventing.knative.dev/broker.class: MTChannelBasedBroker
  labels:
    app.kubernetes.io/part-of: epicenter
  name: epicenter
  namespace: epicenter
spec:
  config:
    apiVersion: v1
    kind: ConfigMap
    name: config-br-default-channel
    namespace: knative-eventing
  delivery:
    backoffDelay: PT0.5S
    backoffPolicy: exponential
    deadLetterSink:
      ref:
        apiVersion: serving.knative.dev/v1
        kind: Service
        name: ingest
      uri: /v1/dead-letters
    retry: 8
