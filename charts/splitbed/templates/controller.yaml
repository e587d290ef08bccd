{{- if not .Values.sweep.pods }}
{{ include "splitbed.deployment" (list $ "controller") }}
      serviceAccountName: {{ .Release.Name }}-supervisor
      volumes:
        {{- include "splitbed.volumes" $ | nindent 8 }}
        # Only the supervisor's container gets the account's token.
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
      containers:
        - {{ include "splitbed.unit" (list $ "controller") | indent 10 | trim }}
            - {name: SPLITBED_UNIT, value: controller}
        - {{ include "splitbed.container" (list $ "supervisor" "") | indent 10 | trim }}
          args: [python, -m, splitbed.runtimes.kubernetes.supervise]
          {{- include "splitbed.probes" (include "splitbed.port" (list $ "supervisor")) | nindent 10 }}
          {{- include "splitbed.bundled" (list $ "supervisor") | nindent 10 }}
            - {name: SPLITBED_RELEASE, value: {{ quote .Release.Name }}}
            - {name: SPLITBED_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: SPLITBED_PLACEMENT, value: {{ toJson .Values.placement | quote }}}
            - {name: SPLITBED_RESIZE, value: "{{ ternary 1 0 .Values.resize.enabled }}"}
---
{{ include "splitbed.service" (list $ "controller" "controller" (list "controller")) }}
{{- end }}
