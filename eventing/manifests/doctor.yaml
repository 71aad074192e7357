# Written by `make generate`. `epicenter install` fills in the namespace, images and tokens.
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: doctor
  namespace: epicenter
spec:
  activeDeadlineSeconds: 600
  containers:
  - envFrom:
    - secretRef:
        name: epicenter
    image: serve
    name: doctor
    resources:
      limits:
        memory: 256Mi
      requests:
        cpu: 10m
        memory: 32Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
  enableServiceLinks: false
  restartPolicy: Never
  serviceAccountName: epicenter
