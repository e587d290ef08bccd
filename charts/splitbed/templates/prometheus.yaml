{{- if .Values.prometheus.enabled }}
{{- $blueprint := include "splitbed.blueprint" (list $ "prometheus") | fromJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "splitbed.metadata" (list $ "prometheus") | nindent 2 }}
data:
  prometheus.yml: |
    {{- .Files.Get "files/prometheus.yml" | replace "RELEASE" .Release.Name | trim | nindent 4 }}
  alerts.yml: |
    {{- .Files.Get "files/alerts.yml" | trim | nindent 4 }}
---
{{ include "splitbed.deployment" (list $ "prometheus") }}
      volumes:
        - {name: bundle, configMap: {name: {{ .Release.Name }}-prometheus}}
        - {name: tmp, emptyDir: {}}
      containers:
        - {{ include "splitbed.container" (list $ "prometheus" .Values.prometheus.image) | indent 10 | trim }}
          command: {{ toJson $blueprint.command }}
          readinessProbe: {httpGet: {path: /-/ready, port: {{ $blueprint.port }}}, periodSeconds: 3, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /-/healthy, port: {{ $blueprint.port }}}, periodSeconds: 20, timeoutSeconds: 5, failureThreshold: 6}
          volumeMounts:
            {{- include "splitbed.mounts" $blueprint.volumes | trim | nindent 12 }}
            - {name: tmp, mountPath: /tmp}
---
{{ include "splitbed.service" (list $ "prometheus" "prometheus" (list "prometheus")) }}
{{- end }}
