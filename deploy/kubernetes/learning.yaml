# One copy of each of these agents is active, and the other stands by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: leafwatch-learning
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: leafwatch, app.kubernetes.io/component: learning}
  template:
    metadata:
      labels: {app.kubernetes.io/name: leafwatch, app.kubernetes.io/component: learning}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9480"}
    spec:
      automountServiceAccountToken: false
      # A Service named leafwatch would otherwise set variables that read as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: leafwatch
          image: leafwatch
          args: [run, monitor, sampler, trainer]
          envFrom:
            - configMapRef: {name: leafwatch}
            - secretRef: {name: leafwatch, optional: true}
          ports:
            - {name: metrics, containerPort: 9480}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
