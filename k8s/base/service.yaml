apiVersion: v1
kind: Service
metadata:
  name: samehand
  labels: &labels
    app.kubernetes.io/name: samehand
    app.kubernetes.io/component: service
spec:
  selector: *labels
  ports:
    - {name: http, port: 3000, targetPort: http}
