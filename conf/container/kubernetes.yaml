# One proxy with its store on a volume: plain callers in the cluster reach a WS-RM partner through
# http://rmproxy:8080/orders. See docs/containers.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rmproxy
data:
  rmproxy.toml: |
    [server]
    listen = "0.0.0.0:8080"
    public_url = "http://rmproxy:8080"
    threads = 1  # It would count the machine's cores, and not the pod's share.

    [admin]
    listen = "0.0.0.0:8081"
    token_file = "/var/lib/rmproxy/admin.token"

    [store]
    path = "/var/lib/rmproxy/data"

    [log]
    format = "json"

    [endpoint.orders]
    path = "/orders"
    target = "https://partner.example/orders"
    send = "reliable"
    exchange = "one-way"
---
apiVersion: v1
kind: Service
metadata:
  name: rmproxy
spec:
  selector: {app: rmproxy}
  ports:
    - {name: soap, port: 8080, targetPort: soap}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rmproxy
spec:
  serviceName: rmproxy
  replicas: 1  # More would not share their sequences. That takes a store in PostgreSQL.
  selector:
    matchLabels: {app: rmproxy}
  template:
    metadata:
      labels: {app: rmproxy}
    spec:
      terminationGracePeriodSeconds: 40  # A stop waits up to 30 s for what is in flight.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rmproxy
          image: rmproxy  # As you have named it in your registry.
          imagePullPolicy: IfNotPresent
          ports:
            - {name: soap, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: configuration, mountPath: /etc/rmproxy, readOnly: true}
            - {name: store, mountPath: /var/lib/rmproxy}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: configuration
          configMap: {name: rmproxy}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
