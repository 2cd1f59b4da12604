{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "buoy.metadata" (list . .Values.podMonitor.labels) | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      {{- include "buoy.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval | quote }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "buoy.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "buoy.metadata" (list . .Values.dashboard.labels) | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
data:
  buoy.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
