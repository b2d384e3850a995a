apiVersion: apps/v1
kind: Deployment
metadata:
  name: leafwatch-classifier
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: leafwatch, app.kubernetes.io/component: classifier}
  template:
    metadata:
      labels: {app.kubernetes.io/name: leafwatch, app.kubernetes.io/component: classifier}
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
          args: [run, classifier]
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
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: leafwatch-classifier
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: leafwatch-classifier}
  minReplicas: 1
  # Set this to the records topic's partitions: more classifiers than that stay idle.
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
