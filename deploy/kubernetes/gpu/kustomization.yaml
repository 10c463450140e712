# One replica for each GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: Deployment, name: gridsnip-server}
    patch: |-
      # Without its GPU a replica fails, and does not quietly serve from the CPU.
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      # An update must not wait for a spare GPU.
      - op: add
        path: /spec/strategy
        value: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
