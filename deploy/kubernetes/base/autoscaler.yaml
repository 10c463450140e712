apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gridsnip-server
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gridsnip-server}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    # A request's mean wait for the device, in seconds; ../prometheus-adapter.yaml defines it.
    - type: Pods
      pods:
        metric: {name: gridsnip_queue_seconds}
        target: {type: AverageValue, averageValue: 10m}
  behavior:
    # Queue time rises much faster than load, so the usual ratio would overshoot.
    scaleUp:
      policies:
        - {type: Pods, value: 1, periodSeconds: 60}
    # A replica that goes takes its resident tensors along.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
