apiVersion: apps/v1
kind: Deployment
metadata:
  name: samehand
spec:
  replicas: null  # or each apply would undo the autoscaler's choice
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: samehand
              app.kubernetes.io/component: service
      containers:
        - name: samehand
          env:
            - name: SAMEHAND_STORE
              valueFrom:
                secretKeyRef: {name: samehand-store, key: url}
          resources:
            requests: {ephemeral-storage: 20Gi}
      volumes:
        - name: data  # only the cache of embeddings is left in it
          persistentVolumeClaim: null
          emptyDir: {sizeLimit: 10Gi}
