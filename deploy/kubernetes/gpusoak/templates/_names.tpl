{{/* At most 30 characters, which leaves a Job's name room for its node's. */}}
{{- define "gpusoak.name" -}}
{{- $name := contains "gpusoak" .Release.Name | ternary .Release.Name (print .Release.Name "-gpusoak") -}}
{{- include "gpusoak.fit" (list $name 30) -}}
{{- end }}

{{- define "gpusoak.jobName" -}}
{{- include "gpusoak.fit" (list (print (include "gpusoak.name" .) "-burn-in-" (.Values.burnIn.node | default "nodes")) 63) -}}
{{- end }}

{{/* Takes a name and a length, and gives a DNS label. A name that must be cut ends in a hash, so that two stay apart. */}}
{{- define "gpusoak.fit" -}}
{{- $name := first . -}}
{{- if gt (len $name) (last .) -}}
{{- $name = print (trunc (sub (last .) 9 | int) $name) "-" (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- replace "." "-" $name -}}
{{- end }}

{{- define "gpusoak.labels" -}}
app.kubernetes.io/name: gpusoak
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* The component keeps a burn-in's pod away from the DaemonSet and the PodMonitor. */}}
{{- define "gpusoak.daemonLabels" -}}
{{ include "gpusoak.labels" . }}
app.kubernetes.io/component: daemon
{{- end }}
