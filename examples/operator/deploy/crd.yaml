apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.web.example.org
spec:
  group: web.example.org
  scope: Namespaced
  names: {plural: sites, kind: Site}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [login]
            properties:
              login: {type: string, minLength: 1}
          status:
            type: object
            properties:
              published: {type: boolean}
              conditions:
                type: array
                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
