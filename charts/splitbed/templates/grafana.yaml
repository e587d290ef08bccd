{{- if .Values.grafana.enabled }}
{{- if not .Values.prometheus.enabled }}
{{- fail "Grafana has nothing to show without Prometheus. Set grafana.enabled=false too." }}
{{- end }}
{{- $folders := dict "datasources" "/etc/grafana/provisioning/datasources" "providers" "/etc/grafana/provisioning/dashboards" "dashboards" "/var/lib/grafana/dashboards" }}
{{- range $name, $_ := $folders }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "splitbed.metadata" (list $ (printf "grafana-%s" $name)) | nindent 2 }}
data:
  {{- ($.Files.Glob (printf "files/grafana/%s/*" $name)).AsConfig | nindent 2 }}
---
{{- end }}
{{ include "splitbed.deployment" (list $ "grafana") }}
      volumes:
        - {name: data, emptyDir: {}}
        {{- range $name, $_ := $folders }}
        - {name: {{ $name }}, configMap: {name: {{ $.Release.Name }}-grafana-{{ $name }}}}
        {{- end }}
      containers:
        - {{ include "splitbed.container" (list $ "grafana" .Values.grafana.image) | indent 10 | trim }}
          # Anyone who can reach it may look. There is no account, and so no password to guess.
          env:
            - {name: PROMETHEUS_URL, value: "http://{{ .Release.Name }}-prometheus:{{ include "splitbed.port" (list $ "prometheus") }}"}
            - {name: GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH, value: /var/lib/grafana/dashboards/overview.json}
            - {name: GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION, value: "true"}
            - {name: GF_AUTH_ANONYMOUS_ENABLED, value: "true"}
            - {name: GF_AUTH_ANONYMOUS_ORG_ROLE, value: Viewer}
            - {name: GF_AUTH_BASIC_ENABLED, value: "false"}
            - {name: GF_AUTH_DISABLE_LOGIN_FORM, value: "true"}
            - {name: GF_ANALYTICS_REPORTING_ENABLED, value: "false"}
          readinessProbe: {httpGet: {path: /api/health, port: 3000}, periodSeconds: 3, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /api/health, port: 3000}, periodSeconds: 20, timeoutSeconds: 5, failureThreshold: 15}
          volumeMounts:
            - {name: data, mountPath: /var/lib/grafana}
            {{- range $name, $path := $folders }}
            - {name: {{ $name }}, mountPath: {{ $path }}, readOnly: true}
            {{- end }}
{{- end }}
