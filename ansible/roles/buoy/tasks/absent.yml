---
- name: Remove the service, unless it is of another installation
  when: buoy_is_ours
  block:
    - name: Stop and clean up
      ansible.builtin.include_tasks: clean.yml

    - name: Remove the unit
      ansible.builtin.file:
        path: "{{ buoy_unit }}"
        state: absent

    - name: Have systemd forget it
      ansible.builtin.systemd:
        daemon_reload: true

- name: Look for the role's own folder
  ansible.builtin.stat:
    path: "{{ buoy_home }}"
  register: buoy_folder

- name: Remove the files
  when: buoy_is_ours or (buoy_folder.stat.exists and not buoy_link.stat.exists)
  block:
    - name: Remove the settings
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: ["{{ buoy_config }}", "{{ buoy_key_file }}"]

    - name: Remove their folder, unless it holds files of yours
      ansible.builtin.command:
        argv: [find, "{{ buoy_config | dirname }}", -maxdepth, "0", -empty, -delete]
        removes: "{{ buoy_config | dirname }}"

    - name: Remove the program
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: ["{{ buoy_program }}", "{{ buoy_home }}"]
