{{- if (.Values.nightlyBurnIn).enabled }}
{{- $nightly := .Values.nightlyBurnIn }}
{{- $nodes := $nightly.nodes | default list }}
{{- if not $nodes }}
{{- $selector := include "gpusoak.nodeSelector" . | fromYaml }}
{{- range $node := (lookup "v1" "Node" "" "").items }}
{{- $matches := true }}
{{- range $key, $value := $selector }}
{{- $matches = and $matches (eq (dig "metadata" "labels" $key "no such label" $node) $value) }}
{{- end }}
{{- if $matches }}
{{- $nodes = append $nodes $node.metadata.name }}
{{- end }}
{{- end }}
{{- end }}
{{- if not $nodes }}
{{- fail "found no node that matches nodeSelector; list the nodes for the nightly burn-in in nightlyBurnIn.nodes" }}
{{- end }}
{{- /* A Job can't be told to run once on every node, so each node has a CronJob of its own. */}}
{{- range $node := $nodes }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  # Kubernetes adds 11 characters to make a Job's name.
  name: {{ include "gpusoak.fit" (list (print (include "gpusoak.name" $) "-nightly-" $node) 52) }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "gpusoak.labels" $ | nindent 4 }}
    app.kubernetes.io/component: nightly-burn-in
spec:
  schedule: {{ quote $nightly.schedule }}
  {{- with $nightly.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  concurrencyPolicy: Forbid
  # A night that was missed is not made up for during the day.
  startingDeadlineSeconds: 1800
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      labels:
        {{- include "gpusoak.labels" $ | nindent 8 }}
        app.kubernetes.io/component: nightly-burn-in
    spec:
      # A second try that passes would hide the first one's verdict.
      backoffLimit: 0
      # This also ends a Job whose pod can't be scheduled.
      activeDeadlineSeconds: {{ add $nightly.minutes 30 | mul 60 }}
      template:
        metadata:
          labels:
            {{- include "gpusoak.labels" $ | nindent 12 }}
            app.kubernetes.io/component: nightly-burn-in
          annotations: {{- include "gpusoak.podAnnotations" $ | nindent 12 }}
        spec:
          restartPolicy: Never
          # Like the daemon, it doesn't start on a node whose driver the GPU Operator is replacing.
          nodeSelector: {{- include "gpusoak.nodeSelector" $ | nindent 12 }}
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchFields:
                      - {key: metadata.name, operator: In, values: [{{ quote $node }}]}
          # The report's "host".
          hostname: {{ include "gpusoak.fit" (list $node 63) | quote }}
          {{- include "gpusoak.pod" $ | trim | nindent 10 }}
          containers:
            - name: gpusoak
              {{- include "gpusoak.container" $ | nindent 14 }}
              # Exit code 2 is "inconclusive", which a busy node gives every night. That must not fail the Job.
              command:
                - sh
                - -c
                - |
                  gpusoak "$@" &
                  trap 'kill $!; wait $!' TERM
                  wait $!
                  code=$?
                  [ "$code" = 2 ] || exit "$code"
                - sh
              args:
                - burn-in
                - --only-idle
                - --config=/etc/gpusoak/gpusoak.toml
                - --state-dir=/var/lib/gpusoak
                - {{ printf "--duration=%dm" (int $nightly.minutes) | quote }}
                - {{ print "--memory=" $nightly.memory | quote }}
              resources: {{- toYaml $nightly.resources | nindent 16 }}
{{- end }}
{{- end }}
