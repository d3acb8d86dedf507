apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: samehand-from-prometheus
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: samehand
      app.kubernetes.io/component: service
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: prometheus}
      ports:
        - {port: http}
