apiVersion: v2
name: buoy
description: Virtual IP addresses for Kubernetes that survive a dead node
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [load-balancer, virtual-ip, bare-metal, kube-vip, metallb]
