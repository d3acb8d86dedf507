apiVersion: apps/v1
kind: Deployment
metadata:
  name: samehand
spec:
  template:
    spec:
      containers:
        - name: samehand
          env:
            - {name: SAMEHAND_MODEL, value: /bundle}
          volumeMounts:
            - {name: bundle, mountPath: /bundle, readOnly: true}
      volumes:
        - name: bundle
          persistentVolumeClaim: {claimName: samehand-bundle, readOnly: true}
