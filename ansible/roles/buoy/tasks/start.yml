---
- name: Link the program
  ansible.builtin.file:
    src: "{{ buoy_release }}/bin/buoy"
    dest: "{{ buoy_program }}"
    state: link
    follow: false

- name: Install the unit
  ansible.builtin.copy:
    content: "{{ buoy_unit_text }}"
    dest: "{{ buoy_unit }}"
    mode: "0644"

- name: Read what the daemon was last started with
  ansible.builtin.command:
    argv: [cat, "{{ buoy_applied }}"]
  register: buoy_last
  changed_when: false
  failed_when: false
  check_mode: false
  no_log: true

# On a mesh, a stopped daemon leaves the VIP's entry and route, which no later one would know of.
- name: Take away an address that is given up
  ansible.builtin.include_tasks: clean.yml
  when: buoy_last.rc == 0 and (buoy_last.stdout | from_yaml).vip | default('') != buoy_settings.vip | default('')

- name: Run buoy
  ansible.builtin.systemd:
    name: buoy.service
    enabled: true
    state: "{{ 'restarted' if buoy_is_stale else 'started' }}"
    daemon_reload: "{{ buoy_is_stale }}"
  vars:
    buoy_is_stale: "{{ buoy_last.stdout | trim != buoy_applied_text | trim }}"

- name: See that it stays up
  when: not ansible_check_mode
  block:
    # Its exit status is 1 also while the address has no holder, as before a cluster's first server is up.
    - name: Wait for the daemon to answer
      ansible.builtin.command:
        argv: ["{{ buoy_program }}", status, --format, json]
      register: buoy_status
      until: buoy_status.stdout is search('"addresses"')
      retries: 15
      delay: 1
      changed_when: false
      failed_when: buoy_status.stdout is not search('"addresses"')
  rescue:
    - name: Read its log
      ansible.builtin.command:
        argv: [journalctl, --unit, buoy.service, --lines, "12", --output, cat]
      register: buoy_journal
      changed_when: false

    - name: Say why it did not start
      ansible.builtin.fail:
        msg: "{{ ['buoy does not start. Its log ends:'] + buoy_journal.stdout_lines }}"

- name: Record what it was started with
  ansible.builtin.copy:
    content: "{{ buoy_applied_text }}"
    dest: "{{ buoy_applied }}"
    mode: "0600"
  diff: false

- name: Find the earlier releases
  ansible.builtin.find:
    paths: "{{ buoy_home }}"
    file_type: directory
    excludes: "{{ buoy_release | basename }}"
  register: buoy_earlier

- name: Remove them, and a key that is no longer used
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ buoy_earlier.files | map(attribute='path') | list + ([] if buoy_key_file in buoy_config_text else [buoy_key_file]) }}"
