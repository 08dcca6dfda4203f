# Each pod is a host with two slots. Its workers reach the others at their pods' addresses, on any port.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: topology-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: topology-worker}
  template:
    metadata:
      labels: {app: topology-worker}
    spec:
      terminationGracePeriodSeconds: 60 # A drain takes up to 30 s.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: topology-streams
          args:
            - worker
            - --pool=https://topology-pool:6627
            - --workers=2
          envFrom:
            - secretRef: {name: topology}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/topology}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
