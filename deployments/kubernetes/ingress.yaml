# TLS ends at the ingress, which reaches the service's port and none of Ray's own.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata:
  name: naim-body-limit
spec:
  # Serve's proxy reads a body before the service can refuse it, so the limit is repeated here.
  buffering: {maxRequestBodyBytes: 32000000}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: naim
  annotations:
    # "default" is the middleware's namespace.
    traefik.ingress.kubernetes.io/router.middlewares: default-naim-body-limit@kubernetescrd
spec:
  ingressClassName: traefik
  tls:
    - {hosts: [naim.example.com], secretName: naim-tls}
  rules:
    - host: naim.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: naim-serve-svc, port: {number: 8000}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: naim
spec:
  podSelector: &ours
    matchLabels: {app.kubernetes.io/part-of: naim}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *ours
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports: [{port: 8265}, {port: 8000}]
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [traefik, monitoring]}
      ports: [{port: 8000}]
