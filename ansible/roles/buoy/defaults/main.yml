---
# See docs/install/ansible.md.
buoy_state: present
buoy_settings: {}
buoy_tarball: "{{ role_path }}/../../../release/buoy-*-linux-{{ buoy_arch }}.tar.gz"
buoy_key: ""
buoy_after: []
buoy_before: []
