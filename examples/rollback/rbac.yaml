# Apply this in Epicenter's namespace. It lets the function change nothing until the role is bound in a namespace:
#   kubectl -n shop create rolebinding rollback --clusterrole epicenter-rollback --serviceaccount epicenter:rollback
apiVersion: v1
kind: ServiceAccount
metadata: {name: rollback}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: epicenter-rollback}
rules:
- {apiGroups: [serving.knative.dev], resources: [services], verbs: [get, patch]}
