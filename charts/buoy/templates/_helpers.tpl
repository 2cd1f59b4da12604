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

{{/* As the daemon decides it. Empty is no. */}}
{{- define "buoy.servesServices" -}}
{{- if ternary .services .pool (kindIs "bool" .services) }}yes{{ end -}}
{{- end }}

{{- define "buoy.election" -}}
{{- if or (not .servers) (include "buoy.servesServices" .) }}{{ .election | default "kubernetes" }}{{ end -}}
{{- end }}
