# Three replicas of examples/replica_agent.py, beside a release named clawvm in the same namespace.
# They share one user's memory and take turns until deleted. Set `image` to the one you pushed.
# Their sessions pile up unless the release sets `retention`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-agent
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: example-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example-agent
        # The release's network policies admit this label.
        clawvm-agent: redis
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: clawvm:0.2.0
          command: [python, /opt/clawvm/examples/replica_agent.py]
          args: [--name, $(POD_NAME), --user, example, --turns, "0"]
          envFrom:
            - secretRef: {name: clawvm-agent}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: OTEL_SERVICE_NAME, value: example-agent}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 512Mi}
