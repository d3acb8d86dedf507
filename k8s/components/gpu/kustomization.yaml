# One NVIDIA GPU for each replica, with the image that the Dockerfile here builds.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
