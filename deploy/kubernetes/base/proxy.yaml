apiVersion: apps/v1
kind: Deployment
metadata:
  name: gridsnip-proxy
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: gridsnip-proxy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gridsnip-proxy}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: proxy
          image: haproxy:3.0
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            # In full, since HAProxy does not try the search domains.
            - name: GRIDSNIP_REPLICAS
              value: gridsnip-replicas.$(NAMESPACE).svc.cluster.local:50051
            - {name: GRIDSNIP_PROXY_LISTEN, value: "0.0.0.0:50051"}
            - {name: GRIDSNIP_PROXY_METRICS_LISTEN, value: "0.0.0.0:9090"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy, readOnly: true}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
          # Not /healthz: having no replicas is no reason to restart.
          livenessProbe:
            tcpSocket: {port: metrics}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: gridsnip-proxy}
---
apiVersion: v1
kind: Service
metadata:
  name: gridsnip
spec:
  selector: {app.kubernetes.io/name: gridsnip-proxy}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gridsnip-proxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gridsnip-proxy}
