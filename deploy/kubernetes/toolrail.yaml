# Three replicas on a PostgreSQL of yours. docs/deploy.md says how to fill in TOOLRAIL_IMAGE, and make the Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: toolrail
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: toolrail, namespace: toolrail}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: toolrail, namespace: toolrail}
data:
  toolrail.yaml: |
    database: ${env:DATABASE_URL}
    cluster:
      key: ${env:TOOLRAIL_KEY}
      listen: ":8014"
    sandbox:
      memory: 1GB
      scripts: {backend: kube, image: TOOLRAIL_IMAGE}   # it has bash; name one with your languages, here and under images
      kube:
        guestImage: TOOLRAIL_IMAGE
        images: [TOOLRAIL_IMAGE]
        namespace: toolrail-sandboxes
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: toolrail, namespace: toolrail}
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: toolrail}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toolrail}
    spec:
      serviceAccountName: toolrail
      enableServiceLinks: false
      # cluster.linger (5s), cluster.drain (20s), and time to delete its sandboxes.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: toolrail}
      containers:
        - name: toolrail
          image: TOOLRAIL_IMAGE
          imagePullPolicy: IfNotPresent
          envFrom:
            - secretRef: {name: toolrail}
          ports:
            - {name: http, containerPort: 8013}
            - {name: replicas, containerPort: 8014}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}   # each sandbox holds a kubectl process here
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: state, mountPath: /var/lib/toolrail}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: toolrail}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: toolrail, namespace: toolrail}
spec:
  selector: {app.kubernetes.io/name: toolrail}
  ports:
    - {name: http, port: 8013, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: toolrail, namespace: toolrail}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: toolrail}
---
# Anybody may reach the API, which wants a token. Only replicas reach each other's second port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: toolrail, namespace: toolrail}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: toolrail}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8013}]
    - ports: [{port: 8014}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: toolrail}
