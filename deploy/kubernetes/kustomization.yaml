apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pool.yaml
  - workers.yaml
images:
  - name: topology-streams
    newName: registry.example.com/topology-streams
    newTag: 0.1.0
