{{/* What all runtimes make their units from, as YAML. `make manifests` writes the file. */}}
{{- define "splitbed.site" -}}
{{ tpl (.Files.Get "files/site.yaml") . }}
{{- end }}

{{/* One role's blueprint, as JSON. It is empty for the containers that only the chart has. Takes (list $ ROLE). */}}
{{- define "splitbed.blueprint" -}}
{{- $key := and (eq (last .) "net") (not (first .).Values.tc.enabled) | ternary "net-without-tc" (last .) -}}
{{ get (include "splitbed.site" (first .) | fromYaml).blueprints $key | default dict | toJson }}
{{- end }}

{{/* Takes (list $ NAME). */}}
{{- define "splitbed.port" -}}
{{ get (include "splitbed.site" (first .) | fromYaml).ports (last .) }}
{{- end }}

{{- define "splitbed.selector" -}}
app.kubernetes.io/name: splitbed
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ PART). */}}
{{- define "splitbed.labels" -}}
{{ include "splitbed.selector" (first .) }}
splitbed/role: {{ last . }}
{{- end }}

{{/* Takes (list $ PART). */}}
{{- define "splitbed.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
labels:
  {{- include "splitbed.labels" . | nindent 2 }}
{{- end }}

{{- define "splitbed.secretName" -}}
{{ .Values.secret.existing | default (printf "%s-secrets" .Release.Name) }}
{{- end }}

{{/* The start of a Deployment, down to its pod's spec. Takes (list $ PART). */}}
{{- define "splitbed.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "splitbed.metadata" . | nindent 2 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "splitbed.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "splitbed.labels" . | nindent 8 }}
    spec:
      {{- include "splitbed.pod" (first .) | nindent 6 }}
{{- end }}

{{/* Takes (list $ NAME ROLE PORT_NAMES). Units retry until they get an answer, so readiness would only delay them. */}}
{{- define "splitbed.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "splitbed.metadata" (slice . 0 2) | nindent 2 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "splitbed.labels" (list (first .) (index . 2)) | nindent 4 }}
  ports:
    {{- range last . }}
    - {name: {{ . }}, port: {{ include "splitbed.port" (list (first $) .) }}}
    {{- end }}
{{- end }}

{{- define "splitbed.pod" -}}
{{- $user := (include "splitbed.site" . | fromYaml).user -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: 2
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $user }}
  runAsGroup: {{ $user }}
  fsGroup: {{ $user }}
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The start of a container. Takes (list $ NAME IMAGE), where an empty image is splitbed's own. */}}
{{- define "splitbed.container" -}}
{{- $values := (first .).Values }}
{{- $name := index . 1 }}
{{- $image := last . | default $values.image }}
{{- $blueprint := include "splitbed.blueprint" (slice . 0 2) | fromJson }}
{{- $resources := get $values.resources $name | default dict | deepCopy }}
{{- with $blueprint.limits }}
{{- $resources = merge $resources (dict "limits" (dict "memory" (printf "%vMi" .memory_mib))) }}
{{- end -}}
name: {{ $name }}
image: {{ quote $image }}
imagePullPolicy: {{ $values.imagePullPolicy | default (hasPrefix "splitbed:" $image | ternary "Never" "IfNotPresent") }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson $resources }}
securityContext:
  {{- with $blueprint.capabilities }}
  # A user who is not root can get a capability only from a file, which counts as escalation.
  allowPrivilegeEscalation: true
  capabilities: {drop: [ALL], add: {{ toJson . }} }
  {{- else }}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  {{- end }}
{{- end }}

{{/*
Ends a shell script by running its arguments as a child. Nothing in a container can stop or kill its first process,
and the kubelet would restart it at a time of its own choosing. So a fault hits the child, and the shell starts
it again once the supervisor has removed /tmp/held. That can be before the child has died, hence /tmp/killed.
*/}}
{{- define "splitbed.keeper" -}}
while :; do
  "$@" &
  wait $!
  status=$?
  test -e /tmp/killed || exit $status
  while test -e /tmp/held; do sleep 0.1; done
  rm /tmp/killed
done
{{- end }}

{{/* Takes a blueprint's volumes. */}}
{{- define "splitbed.mounts" -}}
{{- range $name, $writable := . }}
- {name: {{ $name }}, mountPath: /{{ $name }}, readOnly: {{ not $writable }}}
{{- end }}
{{- end }}

{{/* The rest of a container that fetches the bundle. Takes (list $ ROLE). The caller may add variables. */}}
{{- define "splitbed.bundled" -}}
{{- $ := first . }}
{{- $site := include "splitbed.site" $ | fromYaml }}
{{- $blueprint := include "splitbed.blueprint" . | fromJson | default $site.blueprints.service -}}
command:
  - sh
  - -c
  - |
    trap 'exit 0' TERM
    python -m splitbed.runtimes.kubernetes.fetch {{ last . }} &
    wait $! || exit
    {{- include "splitbed.keeper" $ | nindent 4 }}
  - sh
volumeMounts:
  {{- include "splitbed.mounts" (omit $blueprint.volumes "bundle") | trim | nindent 2 }}
  - {name: bundle, mountPath: /bundle, subPath: {{ last . }}}
  {{- if eq (last .) "supervisor" }}
  - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  {{- end }}
env:
  {{- range $name, $value := $blueprint.environment }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
  - {name: SPLITBED_BUNDLE_SERVER, value: "{{ $.Release.Name }}-store:{{ get $site.ports "bundle-server" }}"}
{{- end }}

{{- define "splitbed.volumes" -}}
- {name: secrets, secret: {secretName: {{ include "splitbed.secretName" . | quote }}}}
- {name: bundle, emptyDir: {}}
{{- end }}

{{/* Takes the port. A paused unit fails these too, so liveness waits for ten minutes. */}}
{{- define "splitbed.probes" -}}
readinessProbe: {httpGet: {path: /readyz, port: {{ . }}}, periodSeconds: 3, timeoutSeconds: 3}
livenessProbe: {httpGet: {path: /healthz, port: {{ . }}}, periodSeconds: 20, timeoutSeconds: 5, failureThreshold: 30}
{{- end }}

{{/* A unit's container. Takes (list $ ROLE). The caller may add variables. */}}
{{- define "splitbed.unit" -}}
{{ include "splitbed.container" (append . "") }}
args: {{ (include "splitbed.blueprint" . | fromJson).command | toJson }}
{{ include "splitbed.probes" (include "splitbed.port" (list (first .) "health")) }}
{{ include "splitbed.bundled" . }}
{{- end }}

{{/* Redis's container, in a pod with the volumes `secrets` and `data`. */}}
{{- define "splitbed.redis" -}}
{{- $site := include "splitbed.site" . | fromYaml -}}
{{ include "splitbed.container" (list $ "redis" .Values.redis.image) }}
command:
  - sh
  - -c
  - |
    trap 'exit 0' TERM
    printf 'requirepass "%s"\n' "$(cat /secrets/redis-password)" > /tmp/redis.conf
    {{- include "splitbed.keeper" $ | nindent 4 }}
  - sh
args: {{ toJson $site.blueprints.redis.command }}
readinessProbe: {tcpSocket: {port: {{ $site.ports.redis }}}, periodSeconds: 3}
livenessProbe: {tcpSocket: {port: {{ $site.ports.redis }}}, periodSeconds: 20, failureThreshold: 30}
volumeMounts:
  {{- include "splitbed.mounts" $site.blueprints.redis.volumes | trim | nindent 2 }}
{{- end }}
