{{- /* The same rights as `buoy manifest rbac` gives. */}}
{{- $settings := .Values.settings }}
{{- if eq (include "buoy.election" $settings) "kubernetes" }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- set (include "buoy.metadata" (list .) | fromYaml) "name" (include "buoy.account" .) | toYaml | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $leases := "coordination.k8s.io" }}
{{- $lease := get $settings "lease-name" | default "plndr-cp-lock" | splitList "/" }}
{{- $home := get $settings "lease-namespace" | default (first (initial $lease)) | default .Release.Namespace }}

{{- /* Each is a namespace or "*", a group, resources, verbs, and perhaps names. */}}
{{- $grants := list (list "*" "" "nodes" (ternary "list watch patch" "list watch" (eq (get $settings "node-labels" | toString | lower) "true"))) }}
{{- if $settings.vip }}
{{- $grants = append $grants (list $home $leases "leases" "get list watch update" (list (last $lease))) }}
{{- $grants = append $grants (list $home $leases "leases" "create") }}
{{- end }}
{{- if include "buoy.servesServices" $settings }}
{{- $allocatesOnly := eq (get $settings "service-role" | toString) "allocate" }}
{{- $served := get $settings "service-namespace" | default "*" }}
{{- $placer := get $settings "services-lease-name" | default "" | splitList "/" }}
{{- $pools := get $settings "pool-config-map" | default "kubevip" | splitList "/" }}
{{- $grants = concat $grants (list
  (list (first (initial $placer) | default $home) $leases "leases" "get list watch create update")
  (list "*" $leases "leases" "list watch")
  (list $served "" "services" (ternary "list watch update" "list watch" $allocatesOnly))
  (list $served "" "services/status" "update")
  (list $served "" "events" "create")
  (list "*" "" "namespaces" "list watch")
  (list (first (initial $pools) | default "kube-system") "" "configmaps" "list watch" (list (last $pools)))
  (list "*" "metallb.io" "ipaddresspools l2advertisements bgppeers bgpadvertisements bfdprofiles communities" "list watch")
  (list "*" "metallb.io" "servicel2statuses servicebgpstatuses configurationstates" "list watch create delete")
  (list "*" "metallb.io" "ipaddresspools/status servicel2statuses/status servicebgpstatuses/status configurationstates/status" "patch")
) }}
{{- if not $allocatesOnly }}
{{- $grants = append $grants (list $served "discovery.k8s.io" "endpointslices" "list watch") }}
{{- if eq (get $settings "egress" | toString | lower) "true" }}
{{- $grants = append $grants (list $served "" "pods" "list watch") }}
{{- end }}
{{- end }}
{{- with .Values.rbac.peerSecrets }}
{{- $grants = append $grants (list (get $settings "metallb-namespace" | default "metallb-system") "" "secrets" "list watch" .) }}
{{- end }}
{{- end }}

{{- $namespaces := list }}
{{- range $grants }}{{ $namespaces = append $namespaces (first .) }}{{ end }}
{{- range $namespace := uniq $namespaces }}
{{- $kind := ternary "ClusterRole" "Role" (eq $namespace "*") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "buoy.metadata" (list $) | nindent 2 }}
  {{- if ne $namespace "*" }}
  namespace: {{ quote $namespace }}
  {{- end }}
rules:
  {{- range $grants }}
  {{- if eq (first .) $namespace }}
  - apiGroups: [{{ index . 1 | quote }}]
    resources: {{ index . 2 | splitList " " | toJson }}
    verbs: {{ index . 3 | splitList " " | toJson }}
    {{- if eq (len .) 5 }}
    resourceNames: {{ last . | toJson }}
    {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "buoy.metadata" (list $) | nindent 2 }}
  {{- if ne $namespace "*" }}
  namespace: {{ quote $namespace }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ include "buoy.name" $ | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "buoy.account" $ | quote }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
