{{- if .Values.burnIn.node }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "gpusoak.jobName" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "gpusoak.labels" . | nindent 4 }}
    app.kubernetes.io/component: burn-in
spec:
  # A second try that passes would hide the first one's verdict.
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "gpusoak.labels" . | nindent 8 }}
        app.kubernetes.io/component: burn-in
      annotations: {{- include "gpusoak.podAnnotations" . | nindent 8 }}
    spec:
      restartPolicy: Never
      # This goes past the scheduler, so it works on a cordoned node.
      nodeName: {{ quote .Values.burnIn.node }}
      # The report's "host".
      hostname: {{ include "gpusoak.fit" (list .Values.burnIn.node 63) | quote }}
      {{- include "gpusoak.pod" . | trim | nindent 6 }}
      containers:
        - name: gpusoak
          {{- include "gpusoak.container" . | nindent 10 }}
          args:
            - burn-in
            - --config=/etc/gpusoak/gpusoak.toml
            - --state-dir=/var/lib/gpusoak
            - {{ print "--duration=" .Values.burnIn.duration | quote }}
            - {{ print "--memory=" .Values.burnIn.memory | quote }}
            {{- if .Values.burnIn.json }}
            - --json
            {{- end }}
          resources: {{- toYaml .Values.burnIn.resources | nindent 12 }}
{{- end }}
