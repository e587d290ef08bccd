{{- if not .Values.sweep.pods }}
{{- $scenario := .Values.scenario }}
{{- $site := include "splitbed.site" $ | fromYaml }}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,39}$" .Release.Name) }}
{{- fail "Name the release with at most 40 lower-case letters, digits and hyphens, starting with a letter." }}
{{- end }}
{{- if and $scenario.upload (or $scenario.text $scenario.files $scenario.set) }}
{{- fail "With scenario.upload the bundle holds the scenario, so leave out scenario.text, .files and .set." }}
{{- end }}

{{- $before := lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-scenario" .Release.Name) }}
{{- $noted := dig "metadata" "annotations" dict $before }}
{{- $run := pick .Values "scenario" "image" "imagePullPolicy" "imagePullSecrets" "tolerations" "redis" "store" "secret" }}
{{- $run = list $run (pick .Values.resources "redis" "bundle-server" "bundler") | toJson | sha256sum }}
{{- if and .Release.IsUpgrade $noted (ne (get $noted "splitbed/run") $run) }}
{{- fail "A release is one run, and this change would lose its results. Save them with `splitbed collect`, then uninstall and install again." }}
{{- end }}

{{- $volume := get $noted "splitbed/volume" | default .Values.store.volume }}
{{- if and (eq $volume "auto") .Values.store.storageClass }}
{{- $volume = "claim" }}
{{- else if eq $volume "auto" }}
{{- $volume = "pod" }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $isDefault := eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true" }}
{{- /* The first of these makes no volumes, and the second makes ones that only root can write. */}}
{{- if and $isDefault (not (has .provisioner (list "kubernetes.io/no-provisioner" "kubernetes.io/host-path"))) }}
{{- $volume = "claim" }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "splitbed.metadata" (list $ "scenario") | nindent 2 }}
  annotations: {splitbed/run: {{ quote $run }}, splitbed/volume: {{ $volume }}}
data: {{ merge (dict "scenario.yaml" $scenario.text) $scenario.files | toJson }}
{{- if eq $volume "claim" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "splitbed.metadata" (list $ "store") | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.store.size }}}}
  {{- with .Values.store.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
---
{{ include "splitbed.deployment" (list $ "store") }}
      volumes:
        - {name: secrets, secret: {secretName: {{ include "splitbed.secretName" $ | quote }}}}
        - {name: scenario, configMap: {name: {{ .Release.Name }}-scenario}}
        {{- if eq $volume "claim" }}
        - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }}-store}}
        {{- else }}
        - {name: data, emptyDir: {}}
        {{- end }}
      {{- if not $scenario.upload }}
      initContainers:
        - {{ include "splitbed.container" (list $ "bundler" "") | indent 10 | trim }}
          workingDir: /scenario
          command:
            - sh
            - -ec
            - |
              test ! -e /data/bundle || exit 0
              rm -rf /data/partial
              splitbed bundle --out=/data/partial --mounted-at=/bundle "$@"
              mv /data/partial /data/bundle
            - sh
          args:
            {{- range $scenario.set }}
            - {{ printf "--set=%s" . | replace "$" "$$" | toJson }}
            {{- end }}
            - --
            - {{ empty $scenario.text | ternary $scenario.name "scenario.yaml" | toJson }}
          volumeMounts:
            - {name: scenario, mountPath: /scenario, readOnly: true}
            - {name: data, mountPath: /data}
      {{- end }}
      containers:
        - {{ include "splitbed.redis" $ | indent 10 | trim }}
        - {{ include "splitbed.container" (list $ "bundle-server" "") | indent 10 | trim }}
          command: [python, -m, splitbed.runtimes.kubernetes.bundle_server, /data]
          env:
            - {name: SPLITBED_TOKEN_FILE, value: /secrets/token}
          readinessProbe: {tcpSocket: {port: {{ get $site.ports "bundle-server" }}}, periodSeconds: 3}
          livenessProbe: {tcpSocket: {port: {{ get $site.ports "bundle-server" }}}, periodSeconds: 20, failureThreshold: 6}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /data}
---
{{ include "splitbed.service" (list $ "store" "store" (list "redis" "bundle-server")) }}
{{- end }}
