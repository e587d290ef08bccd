{{/*
Which of these pods there are depends on the scenario and the run, so the supervisor makes them. A namespace's admin
may not make PodTemplates, so each role's pod is JSON in a ConfigMap.
*/}}
{{- define "splitbed.unitPod" -}}
metadata:
  labels:
    {{- include "splitbed.labels" . | nindent 4 }}
spec:
  {{- include "splitbed.pod" (first .) | nindent 2 }}
  restartPolicy: Never
  volumes:
    {{- include "splitbed.volumes" (first .) | nindent 4 }}
  containers:
    - {{ include "splitbed.unit" . | indent 6 | trim }}
{{- end }}
{{/*
What service.image adds to a service's pod. The supervisor fills in the image. The app mounts nothing, and runs as another
user than the service. Its guard, which has a shell, pauses it for faults and limits its processes, as no field of a pod can.
*/}}
{{- define "splitbed.app" -}}
{{- $app := (include "splitbed.site" . | fromYaml).app }}
{{- $user := dict "securityContext" (dict "runAsUser" $app.user "runAsGroup" $app.user) }}
{{- $own := dict "imagePullPolicy" (.Values.imagePullPolicy | default "IfNotPresent") "terminationMessagePolicy" "File" }}
{{- $memory := dict "resources" (dict "limits" (dict "memory" (printf "%vMi" $app.memory_mib))) -}}
shareProcessNamespace: true
containers:
  - {{ merge $own (include "splitbed.container" (list . "app" "") | fromYaml) $user $memory | toJson }}
  - {{ merge (include "splitbed.container" (list . "app-guard" "") | fromYaml) $user (include "splitbed.appGuard" $app | fromYaml) | toJson }}
{{- end }}
{{- define "splitbed.appGuard" -}}
command:
  - sh
  - -c
  - |
    trap 'exit 0' TERM
    while set -- /proc/[0-9]*/task/*; test $# -le {{ .threads }}; do
      sleep 1 &
      wait $!
    done
    echo "It had over {{ .threads }} threads and processes."
    kill -KILL -1
{{- end }}
{{- if not .Values.sweep.pods }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "splitbed.metadata" (list $ "pods") | nindent 2 }}
data:
  {{- range list "ue" "shard" "agent" "net" "worker" "service" }}
  {{ . }}: {{ include "splitbed.unitPod" (list $ .) | fromYaml | toJson | quote }}
  {{- end }}
  app: {{ include "splitbed.app" $ | fromYaml | toJson | quote }}
---
{{ include "splitbed.service" (list $ "gateway" "ue" (list "ue")) }}
{{- end }}
