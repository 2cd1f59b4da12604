---
buoy_arch: "{{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(ansible_facts.architecture, 'unsupported') }}"
buoy_home: /opt/buoy
buoy_release: "{{ buoy_home }}/{{ buoy_source.stat.checksum[:16] }}"
buoy_program: /usr/local/bin/buoy
buoy_config: /etc/buoy/config.yaml
buoy_key_file: /etc/buoy/key
buoy_unit: /etc/systemd/system/buoy.service
# What the daemon was last started with, so that a run which was cut short still ends in a restart.
buoy_applied: "{{ buoy_home }}/applied.yaml"
buoy_config_text: >-
  {{ buoy_settings | combine({'key-file': buoy_key_file} if buoy_key else {}) | to_json | from_json | to_nice_yaml }}
buoy_unit_text: |
  {{ buoy_manifest.stdout }}

  [Unit]
  After={{ buoy_after | join(' ') }}
  Before={{ buoy_before | join(' ') }}
buoy_applied_text: |
  # {{ buoy_release }} {{ buoy_unit_text | hash('sha256') }}
  {{ buoy_config_text }}
buoy_tarballs: "{{ query('ansible.builtin.fileglob', buoy_tarball) }}"
buoy_is_ours: "{{ (buoy_link.stat.lnk_target | default('')).startswith(buoy_home ~ '/') }}"
