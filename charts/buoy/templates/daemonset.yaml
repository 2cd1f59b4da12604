{{- $settings := .Values.settings }}
{{- $services := include "buoy.servesServices" $settings }}
{{- $election := include "buoy.election" $settings }}
{{- $onLoopback := get $settings "balance-local" }}
{{- $mayBeMesh := and $settings.vip $settings.servers }}
{{- if not (or $settings.vip $services $onLoopback) }}
{{- fail "there is nothing to serve. Set settings.vip or settings.balance-local, or settings.services to true." }}
{{- end }}
{{- if and $services (ne $election "kubernetes") }}
{{- fail (printf "Services need the kubernetes election, and these settings ask for %s. Set settings.services to false, and serve them from a second release." $election) }}
{{- end }}
{{- range $name, $value := $settings }}
{{- if regexMatch "(?i)(pass(word|wd)?|token|secret|api_?key)=|://[^/]*@" (include "buoy.text" $value) }}
{{- fail (printf "settings.%s holds a secret. Put it in the Secret of existingSecret, and name its file." $name) }}
{{- end }}
{{- $files := regexFindAll "password-file=[^\\s,]+" (include "buoy.text" $value) -1 }}
{{- if and $value (hasSuffix "-file" $name) }}{{ $files = list (toString $value) }}{{ end }}
{{- range $files }}
{{- if not (and $.Values.existingSecret (eq (trimPrefix "password-file=" . | dir) "/etc/buoy")) }}
{{- fail (printf "settings.%s names a file that the pod lacks. Set existingSecret, and name it /etc/buoy/KEY." $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- $isExposed := or .Values.metrics.expose .Values.podMonitor.enabled }}
{{- $port := int .Values.metrics.port }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "buoy.metadata" (list .) | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      {{- include "buoy.selector" . | nindent 6 }}
  minReadySeconds: 5
  # Two daemons cannot share a node.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    metadata:
      labels:
        {{- merge (include "buoy.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      hostNetwork: true
      priorityClassName: {{ .Values.priorityClassName | quote }}
      tolerations: {{ toJson .Values.tolerations }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- if .Values.affinity }}
      affinity:
        {{- toYaml .Values.affinity | nindent 8 }}
      {{- else if and $settings.vip (not (include "buoy.isMesh" $settings)) (or (eq (int $settings.port) 6443) (and (eq $election "kubernetes") (has ($settings.check | default "auto") (list "auto" "api-server")) (not (get $settings "check-url")))) }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      {{- end }}
      {{- if eq $election "kubernetes" }}
      serviceAccountName: {{ include "buoy.account" . | quote }}
      {{- end }}
      automountServiceAccountToken: {{ eq $election "kubernetes" }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: buoy
          {{- with .Values.image }}
          image: {{ print .repository (ternary (print "@" .digest) (print ":" (.tag | default $.Chart.AppVersion)) (not (empty .digest))) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - run
            {{- range $name, $value := $settings }}
            {{- if not (kindIs "invalid" $value) }}
            {{- /* The kubelet would replace $(NAME) by a variable. */}}
            - {{ printf "--%s=%s" $name (include "buoy.text" $value) | replace "$" "$$" | toJson }}
            {{- end }}
            {{- end }}
            {{- if and (eq $election "kubernetes") (not $settings.election) (not $settings.servers) }}
            - --election=kubernetes
            {{- end }}
            - "--listen={{ if not $isExposed }}127.0.0.1{{ end }}:{{ $port }}"
          env:
            - name: BUOY_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          {{- if $isExposed }}
          ports:
            - {name: metrics, containerPort: {{ $port }}}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            # Added capabilities reach only root.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              {{- if or $settings.vip $onLoopback (ne (get $settings "service-role" | toString) "allocate") }}
              add: [NET_ADMIN, NET_RAW]
              {{- end }}
          # Neither path asks the API, so its outage restarts nothing and makes nothing unready.
          startupProbe:
            httpGet: {host: 127.0.0.1, port: {{ $port }}, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: {{ $port }}, path: /healthz}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: {{ $port }}, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or .Values.existingSecret $mayBeMesh }}
          volumeMounts:
            {{- if .Values.existingSecret }}
            - {name: secret, mountPath: /etc/buoy, readOnly: true}
            {{- end }}
            {{- if $mayBeMesh }}
            - {name: wireguard, mountPath: /var/run/wireguard, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.existingSecret }}
        - name: secret
          secret: {secretName: {{ quote . }}, defaultMode: 256}
        {{- end }}
        {{- if $mayBeMesh }}
        - name: wireguard
          hostPath: {path: /var/run/wireguard, type: DirectoryOrCreate}
        {{- end }}
      {{- end }}
