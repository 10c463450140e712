apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: Deployment, name: gridsnip-server}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cpu}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: "4"}
