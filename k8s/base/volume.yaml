apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: samehand-data
  labels:
    app.kubernetes.io/name: samehand
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
