---
# Source: shop/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
spec:
  selector:
    matchLabels: &labels
      app: cart
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: cart
          image: registry.example.com/cart:1.0
---
# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: cart
spec:
  ports:
    - port: 80
