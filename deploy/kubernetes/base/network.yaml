# Only the proxy may call a replica. Metrics are open to the cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gridsnip-server
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gridsnip-server}
  ingress:
    - ports: [{port: metrics}]
    - ports: [{port: grpc}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: gridsnip-proxy}
---
# Only pods in namespaces that have this label may call the proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gridsnip-proxy
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gridsnip-proxy}
  ingress:
    - ports: [{port: metrics}]
    - ports: [{port: grpc}]
      from:
        - namespaceSelector:
            matchLabels: {gridsnip-client: "true"}
