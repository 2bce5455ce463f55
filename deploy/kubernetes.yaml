# UNTESTED: this file has never been applied to a cluster. It needs an image built from
# deploy/Dockerfile, and a Secret with your keys:
#   kubectl create secret generic yabby --from-env-file=keys.env
apiVersion: v1
kind: Service
metadata:
  name: yabby
spec:
  # Reaching it through this needs `gateway.bind: "lan"`.
  clusterIP: None
  selector: { app: yabby }
  ports:
    - { name: http, port: 18789 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: yabby
spec:
  serviceName: yabby
  # A bot can have only one gateway. For more bots, run more of these.
  replicas: 1
  selector:
    matchLabels: { app: yabby }
  template:
    metadata:
      labels: { app: yabby }
    spec:
      # Longer than gateway.drainTimeoutSeconds.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: yabby
          image: yabby:latest
          imagePullPolicy: IfNotPresent
          args: [gateway, --log-format, json]
          env:
            # Inside the volume, whose own root belongs to another user.
            - { name: YABBY_HOME, value: /var/lib/yabby/home }
          envFrom:
            - secretRef: { name: yabby }
          # /readyz would fail in a platform's outage, which a restart does not mend.
          startupProbe:
            exec: { command: [yabby, status] }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: { command: [yabby, status] }
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            requests: { cpu: 20m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: home, mountPath: /var/lib/yabby }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        # Block storage: SQLite's locks do not hold on a network file system.
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 5Gi }
