{{- if not .Values.sweep.pods }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "splitbed.metadata" (list $ "supervisor") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "splitbed.metadata" (list $ "supervisor") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get], resourceNames: [{{ .Release.Name }}-pods]}
  {{- if .Values.resize.enabled }}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  {{- end }}
  {{- if .Values.faults.enabled }}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "splitbed.metadata" (list $ "supervisor") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-supervisor}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-supervisor}
{{- end }}
