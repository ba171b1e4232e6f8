{{- $nodes := .Values.burnIn.nodes | default list | uniq }}
{{- if and .Values.burnIn.node $nodes }}{{ fail "set either burnIn.node or burnIn.nodes" }}{{ end }}
{{- if or .Values.burnIn.node $nodes }}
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
  {{- if $nodes }}
  backoffLimitPerIndex: 0
  completionMode: Indexed
  completions: {{ len $nodes }}
  parallelism: {{ len $nodes }}
  {{- else }}
  backoffLimit: 0
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "gpusoak.labels" . | nindent 8 }}
        app.kubernetes.io/component: burn-in
      annotations: {{- include "gpusoak.podAnnotations" . | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- if $nodes }}
      # One pod on each of the nodes. A term can name only one.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              {{- range $nodes }}
              - matchFields: [{key: metadata.name, operator: In, values: [{{ quote . }}]}]
              {{- end }}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "gpusoak.labels" . | nindent 18 }}
                  app.kubernetes.io/component: burn-in
      {{- else }}
      # This goes past the scheduler, so it works on a cordoned node.
      nodeName: {{ quote .Values.burnIn.node }}
      {{- end }}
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
            - --node-name=$(NODE_NAME)
            {{- with .Values.burnIn.since }}
            - {{ print "--since=" . | quote }}
            {{- end }}
            {{- with .Values.burnIn.until }}
            - {{ print "--until=" . | quote }}
            {{- end }}
            {{- if .Values.burnIn.json }}
            - --json
            {{- end }}
          resources: {{- toYaml .Values.burnIn.resources | nindent 12 }}
{{- end }}
