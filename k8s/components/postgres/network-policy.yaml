apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: samehand-to-postgres
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: samehand
      app.kubernetes.io/component: service
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 5432}
