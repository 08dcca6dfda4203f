# The coordinator. Its state is in PostgreSQL, so only the topologies' logs end with its pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: topology-pool
spec:
  replicas: 1
  strategy: {type: Recreate} # A lock in the database keeps a second one out.
  selector:
    matchLabels: {app: topology-pool}
  template:
    metadata:
      labels: {app: topology-pool}
    spec:
      terminationGracePeriodSeconds: 60 # A drain takes up to 30 s.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pool
          image: topology-streams
          args:
            - pool
            - --host=0.0.0.0
            - --port=6627
            - --workers=0
            - --state=postgresql://topology:${STATE_PASSWORD}@postgres.example.com/topology
          envFrom:
            - secretRef: {name: topology}
          ports:
            - {name: api, containerPort: 6627}
          readinessProbe:
            httpGet: {path: /health, port: api, scheme: HTTPS}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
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
---
apiVersion: v1
kind: Service
metadata:
  name: topology-pool
spec:
  selector: {app: topology-pool}
  # Hosts must reach a new coordinator within 5 s of its start, or their workers are replaced.
  publishNotReadyAddresses: true
  ports:
    - {name: api, port: 6627, targetPort: api}
