# Scraping and alerts for Prometheus Operator, and a dashboard for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitor.yaml
  - rules.yaml
  - network-policy.yaml
patches:
  - path: deployment.yaml
configMapGenerator:
  - name: samehand-dashboard
    files: [samehand.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
