apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: samehand
  labels:
    app.kubernetes.io/name: samehand
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: samehand
      app.kubernetes.io/component: service
  endpoints:
    - port: http
      path: /metrics
      interval: 30s
      authorization:
        type: Bearer
        credentials: {name: samehand-metrics, key: key}
