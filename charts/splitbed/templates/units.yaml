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
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "splitbed.metadata" (list $ "pods") | nindent 2 }}
data:
  {{- range list "ue" "agent" "net" "worker" "service" }}
  {{ . }}: {{ include "splitbed.unitPod" (list $ .) | fromYaml | toJson | quote }}
  {{- end }}
---
{{ include "splitbed.service" (list $ "gateway" "ue" (list "ue")) }}
