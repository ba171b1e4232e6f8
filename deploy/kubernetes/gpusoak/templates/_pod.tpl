{{/* What the daemon's pod and a burn-in's pod have in common. */}}

{{- define "gpusoak.image" -}}
{{- $repository := required "set image.repository to where you pushed the image of deploy/Dockerfile" .Values.image.repository -}}
image: {{ print $repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Gives "nri" or "runtimeClass". Without a cluster, lookup gives an empty map; with one, it gives a list object. */}}
{{- define "gpusoak.gpuAccess" -}}
{{- $access := .Values.gpuAccess | default "auto" -}}
{{- if and (eq $access "auto") (eq .Values.runtimeClassName "nvidia") -}}
{{- if and (lookup "node.k8s.io/v1" "RuntimeClass" "" "") (not (lookup "node.k8s.io/v1" "RuntimeClass" "" "nvidia")) -}}
{{- $access = "nri" -}}
{{- end -}}
{{- end -}}
{{- eq $access "nri" | ternary "nri" "runtimeClass" -}}
{{- end }}

{{/* The NRI plugin's annotation ends in the container's name. */}}
{{- define "gpusoak.podAnnotations" -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) -}}
{{- if eq (include "gpusoak.gpuAccess" .) "nri" -}}
{{- $annotations = merge $annotations (dict "nvidia.cdi.k8s.io/container.gpusoak" "management.nvidia.com/gpu=all") -}}
{{- end -}}
{{- toYaml $annotations -}}
{{- end }}

{{- define "gpusoak.nodeSelector" -}}
{{- .Values.nodeSelector | default (dict "nvidia.com/gpu.deploy.device-plugin" "true") | toYaml -}}
{{- end }}

{{- define "gpusoak.pod" -}}
{{- if and .Values.runtimeClassName (eq (include "gpusoak.gpuAccess" .) "runtimeClass") }}
runtimeClassName: {{ quote .Values.runtimeClassName }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
tolerations: {{- toYaml .Values.tolerations | nindent 2 }}
hostPID: {{ .Values.hostPID }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 19400
  runAsGroup: 19400
  seccompProfile:
    type: RuntimeDefault
volumes:
  - name: state
    hostPath:
      path: {{ quote .Values.stateDir }}
      type: DirectoryOrCreate
  - name: config
    configMap:
      name: {{ include "gpusoak.name" . }}
  - name: tmp
    emptyDir: {}
initContainers:
  # The kubelet makes the folder as root, and fsGroup doesn't apply to a hostPath.
  - name: own-state
    {{- include "gpusoak.image" . | nindent 4 }}
    command: [chown, "19400:19400", /var/lib/gpusoak]
    resources:
      requests: {cpu: 10m, memory: 16Mi}
      limits: {cpu: 100m, memory: 64Mi}
    securityContext:
      runAsNonRoot: false
      runAsUser: 0
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
        add: [CHOWN]
    volumeMounts:
      - {name: state, mountPath: /var/lib/gpusoak}
{{- end }}

{{- define "gpusoak.container" -}}
{{ include "gpusoak.image" . }}
env:
  # The runtime hands over every GPU, and the scheduler still counts them all as free.
  - {name: NVIDIA_VISIBLE_DEVICES, value: all}
  - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
  # The driver keeps a cache under the home folder.
  - {name: HOME, value: /tmp}
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
volumeMounts:
  - {name: state, mountPath: /var/lib/gpusoak}
  - {name: config, mountPath: /etc/gpusoak, readOnly: true}
  - {name: tmp, mountPath: /tmp}
{{- end }}
