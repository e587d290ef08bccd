{{- if .Values.sweep.pods }}
{{- $environment := (include "splitbed.site" $ | fromYaml).blueprints.service.environment }}
{{ include "splitbed.deployment" (list $ "store") }}
      volumes:
        - {name: secrets, secret: {secretName: {{ include "splitbed.secretName" $ | quote }}}}
        - {name: data, emptyDir: {}}
      containers:
        - {{ include "splitbed.redis" $ | indent 10 | trim }}
---
{{ include "splitbed.service" (list $ "store" "store" (list "redis")) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "splitbed.metadata" (list $ "sweep") | nindent 2 }}
spec:
  parallelism: {{ .Values.sweep.pods }}
  # Every lost pod counts as a failure. It is the command that gives up, on a job or on the sweep.
  backoffLimit: 100000
  template:
    metadata:
      labels:
        {{- include "splitbed.labels" (list $ "sweep") | nindent 8 }}
    spec:
      {{- include "splitbed.pod" $ | nindent 6 }}
      restartPolicy: Never
      volumes:
        - {name: secrets, secret: {secretName: {{ include "splitbed.secretName" $ | quote }}}}
      containers:
        - {{ include "splitbed.container" (list $ "sweep" "") | indent 10 | trim }}
          command: [python, -P, -m, splitbed.experiments.compare.pod_worker]
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
          env:
            {{- range $name, $value := $environment }}
            {{- if hasPrefix "SPLITBED_REDIS_" $name }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
{{- end }}
