---
- name: Make the folder of settings
  ansible.builtin.file:
    path: "{{ buoy_config | dirname }}"
    state: directory
    mode: "0755"

- name: Write the settings, if buoy accepts them
  ansible.builtin.copy:
    content: "{{ buoy_config_text }}"
    dest: "{{ buoy_config }}"
    mode: "0600"
    validate: "{{ buoy_release }}/bin/buoy manifest systemd --config %s"
  # A URL among them may hold a password.
  diff: false
  register: buoy_written

- name: Write the key
  ansible.builtin.copy:
    content: "{{ buoy_key }}\n"
    dest: "{{ buoy_key_file }}"
    mode: "0600"
  no_log: true
  diff: false
  when: buoy_key | length > 0

- name: Have buoy write its unit
  ansible.builtin.command:
    argv: ["{{ buoy_release }}/bin/buoy", manifest, systemd, --config, "{{ buoy_config }}"]
  register: buoy_manifest
  changed_when: false
  check_mode: false
  when: not (ansible_check_mode and buoy_written is changed)

- name: Start the service
  ansible.builtin.include_tasks: start.yml
  when: buoy_manifest is not skipped
