{{- if .Values.locust.enabled }}
{{ include "splitbed.deployment" (list $ "locust") }}
      volumes:
        {{- include "splitbed.volumes" $ | nindent 8 }}
      containers:
        - {{ include "splitbed.container" (list $ "locust" .Values.locust.image) | indent 10 | trim }}
          # Its web UI has no password, so it stays on the pod's loopback, which a port-forward reaches.
          args:
            - locust
            - --locustfile=/opt/splitbed/loadtest/locustfile.py
            - --host=http://{{ .Release.Name }}-gateway:{{ include "splitbed.port" (list $ "ue") }}
            - --scenario=/bundle
            {{- with .Values.locust.workers }}
            - --processes={{ . }}
            {{- end }}
            {{- range .Values.locust.args }}
            - {{ replace "$" "$$" . | toJson }}
            {{- end }}
          readinessProbe: {exec: {command: [bash, -c, "</dev/tcp/127.0.0.1/8089"]}, periodSeconds: 5, timeoutSeconds: 5}
          {{- include "splitbed.bundled" (list $ "locust") | nindent 10 }}
{{- end }}
