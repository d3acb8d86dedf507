apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: samehand
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: samehand
      app.kubernetes.io/component: service
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {samehand-client: "true"}
      ports:
        - {port: http}
  egress:
    - ports:  # to any address, since clusters differ in where their resolver runs
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
