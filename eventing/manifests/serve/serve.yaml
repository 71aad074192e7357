# Written by `make generate`. `epicenter install` fills in the namespace, images and tokens.
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: epicenter
  namespace: epicenter
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 10Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: epicenter
  namespace: epicenter
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: epicenter
      app.kubernetes.io/part-of: epicenter
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: epicenter
        app.kubernetes.io/part-of: epicenter
    spec:
      containers:
      - args:
        - serve
        - --listen
        - :4318
        - --cluster
        env:
        - name: GOMEMLIMIT
          value: 896MiB
        envFrom:
        - secretRef:
            name: epicenter
        image: serve
        name: serve
        readinessProbe:
          periodSeconds: 2
          tcpSocket:
            port: 4318
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        volumeMounts:
        - mountPath: /store
          name: store
      enableServiceLinks: false
      priorityClassName: epicenter
      securityContext:
        fsGroup: 1000
      serviceAccountName: epicenter
      volumes:
      - name: store
        persistentVolumeClaim:
          claimName: epicenter
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/part-of: epicenter
  name: epicenter
  namespace: epicenter
spec:
  ports:
  - name: http
    port: 80
    targetPort: 4318
  selector:
    app.kubernetes.io/name: epicenter
    app.kubernetes.io/part-of: epicenter
