# What the variants gpu/ and cpu/ share.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gridsnip
resources:
  - namespace.yaml
  - server.yaml
  - autoscaler.yaml
  - proxy.yaml
  - network.yaml
  - ../../proxy
