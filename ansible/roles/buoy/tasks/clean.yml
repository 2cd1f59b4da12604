---
- name: Look for the service's files
  ansible.builtin.stat:
    path: "{{ item }}"
    get_checksum: false
  loop: ["{{ buoy_unit }}", "{{ buoy_applied }}", "{{ buoy_config }}"]
  register: buoy_files

- name: Stop buoy, which hands its addresses over
  ansible.builtin.systemd:
    name: buoy.service
    state: stopped
    enabled: false
  when: buoy_files.results[0].stat.exists

- name: Remove what it left in the kernel
  ansible.builtin.command:
    argv: ["{{ buoy_program }}", clean, --config, "{{ buoy_used[0] }}"]
  register: buoy_cleaned
  changed_when: buoy_cleaned.stdout is search('^removed ', multiline=true)
  when: buoy_used | length > 0
  vars:
    # A daemon that first came up after its play had failed has no record.
    buoy_used: "{{ buoy_files.results[1:] | selectattr('stat.exists') | map(attribute='item') | list }}"
