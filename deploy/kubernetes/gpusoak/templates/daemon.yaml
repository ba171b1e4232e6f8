apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "gpusoak.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gpusoak.daemonLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpusoak.daemonLabels" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Only one daemon can lock a node's state.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels: {{- include "gpusoak.daemonLabels" . | nindent 8 }}
      annotations:
        checksum/config: {{ toJson .Values.config | sha256sum | quote }}
        {{- with include "gpusoak.podAnnotations" . | fromYaml }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      nodeSelector: {{- include "gpusoak.nodeSelector" . | nindent 8 }}
      {{- include "gpusoak.pod" . | trim | nindent 6 }}
      containers:
        - name: gpusoak
          {{- include "gpusoak.container" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/gpusoak/gpusoak.toml
            - --state-dir=/var/lib/gpusoak
            - {{ printf "--listen=%s:%d" .Values.listen.address (int .Values.listen.port) | quote }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          ports:
            - name: http
              containerPort: {{ int .Values.listen.port }}
              {{- if .Values.nodeProblemDetector.enabled }}
              hostPort: {{ int .Values.listen.port }}
              {{- end }}
          # /healthz says that the daemon answers, whatever the verdict: a failed GPU restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # /livez also fails once the container has lost access to its GPUs, which only a new container gets back.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
