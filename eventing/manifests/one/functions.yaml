# Written by `make generate`. `epicenter install` fills in the namespace, images and tokens.
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
    function.knative.dev/name: epicenter
    function.knative.dev/runtime: go
    networking.knative.dev/visibility: cluster-local
  name: epicenter
  namespace: epicenter
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "4"
        autoscaling.knative.dev/target: "50"
      labels:
        app.kubernetes.io/part-of: epicenter
    spec:
      containers:
      - env:
        - name: GOMEMLIMIT
          value: 896MiB
        envFrom:
        - secretRef:
            name: epicenter
        image: epicenter
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: user-container
        readinessProbe:
          httpGet:
            path: /health/readiness
            port: 8080
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      serviceAccountName: epicenter
