# Mutual TLS from callers to the proxy, and from the proxy to the replicas. Needs the secret
# gridsnip-tls; docs/deploying.md says what is in it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: gridsnip-server}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/args/0, value: --allow-plaintext}
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --tls-certificate=/etc/gridsnip/tls.crt
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --tls-key=/etc/gridsnip/tls.key
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --tls-client-ca=/etc/gridsnip/ca.crt
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts
        value: [{name: tls, mountPath: /etc/gridsnip, readOnly: true}]
      - op: add
        path: /spec/template/spec/volumes
        value: [{name: tls, secret: {secretName: gridsnip-tls}}]
  - target: {kind: Deployment, name: gridsnip-proxy}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: GRIDSNIP_TLS_FOLDER, value: /etc/gridsnip}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: tls, mountPath: /etc/gridsnip, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: tls, secret: {secretName: gridsnip-tls}}
