---
galaxy_info:
  role_name: buoy
  namespace: kube_buoy
  author: The buoy project
  description: Virtual IP addresses that survive a dead node, as a systemd service
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies: []
