apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: samehand
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: samehand}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 100}  # of the request: half of the limit
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600  # a pod that goes takes its cache with it
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: samehand
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: samehand
      app.kubernetes.io/component: service
