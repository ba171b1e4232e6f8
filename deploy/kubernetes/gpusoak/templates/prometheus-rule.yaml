{{- if .Values.prometheusRule.enabled }}
{{- $groups := list }}
{{- /* These are links to the plain rule files in deploy/prometheus. */}}
{{- range list "rules/recording.yml" "rules/alerts.yml" }}
{{- $groups = concat $groups (required (print . " holds no rule groups") ($.Files.Get . | fromYaml).groups) }}
{{- end }}
{{- with .Values.prometheusRule.runbookUrl }}
{{- $rule := dict "record" "gpusoak:runbook:info" "expr" "vector(1)" "labels" (dict "url" .) }}
{{- $groups = append $groups (dict "name" "gpusoak.runbook" "rules" (list $rule)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gpusoak.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "gpusoak.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
