# The model at the top of the claim samehand-bundle. List it after dask, whose workers need it too.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
    target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=samehand,app.kubernetes.io/component in (service,dask-worker)
