{{- define "buoy.name" -}}
{{- ternary .Release.Name (print .Release.Name "-buoy") (contains "buoy" .Release.Name) -}}
{{- end }}

{{- define "buoy.account" -}}
{{- .Values.serviceAccount.name | default (include "buoy.name" .) -}}
{{- end }}

{{- define "buoy.selector" -}}
app.kubernetes.io/name: buoy
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, then perhaps a map of further labels. */}}
{{- define "buoy.metadata" -}}
{{- $root := first . -}}
name: {{ include "buoy.name" $root | quote }}
labels:
  {{- include "buoy.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  {{- range rest . }}{{ with . }}{{ toYaml . | nindent 2 }}{{ end }}{{ end }}
{{- end }}

{{/* A setting's value. Helm reads numbers as floats, and would print 4200000000 as 4.2e+09. */}}
{{- define "buoy.text" -}}
{{- if kindIs "slice" . }}{{ range $n, $each := . }}{{ if $n }},{{ end }}{{ include "buoy.text" $each }}{{ end }}
{{- else if kindIs "float64" . }}{{ int64 . }}
{{- else }}{{ . }}
{{- end }}
{{- end }}

{{/* As the daemon decides it. Empty is no. With servers and no election, a pool only follows the VIP. */}}
{{- define "buoy.servesServices" -}}
{{- if ternary .services (and .pool (or .election (not .servers))) (kindIs "bool" .services) }}yes{{ end -}}
{{- end }}

{{/* The one that the daemon will use. A mesh counts as link, since neither calls the API. */}}
{{- define "buoy.election" -}}
{{- if .election }}{{ .election }}
{{- else if get . "vrrp-id" }}vrrp
{{- else if get . "etcd-endpoints" }}etcd
{{- else if and .servers (not (include "buoy.servesServices" .)) }}link
{{- else }}kubernetes
{{- end }}
{{- end }}

{{/* Empty is no. Under balancing the servers are the backends, and may be on any link. */}}
{{- define "buoy.isMesh" -}}
{{- $balances := or (get . "balance-local") (ternary .balance (get . "balance-port") (kindIs "bool" .balance)) }}
{{- $poolFollows := and .pool (not (include "buoy.servesServices" .)) }}
{{- if and .servers (or (not $balances) $poolFollows) }}yes{{ end -}}
{{- end }}
