---
- name: Make a folder to unpack in
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: ["{{ buoy_home }}", "{{ buoy_release }}.partial"]

- name: Say what a real run would do
  ansible.builtin.debug:
    msg: "{{ buoy_tarballs[0] | basename }} would be installed, and buoy started from it."
  changed_when: true
  when: ansible_check_mode

- name: Put the release in place, whole or not at all
  when: not ansible_check_mode
  block:
    - name: Unpack the tarball
      ansible.builtin.unarchive:
        src: "{{ buoy_tarballs[0] }}"
        dest: "{{ buoy_release }}.partial"
        extra_opts: [--strip-components=1]
        owner: root
        group: root
        mode: u=rwX,go=rX

    - name: See that it runs on this host
      ansible.builtin.command:
        argv: ["{{ buoy_release }}.partial/bin/buoy", --version]
      changed_when: false

    - name: Give it its name
      ansible.builtin.command:
        argv: [mv, -T, "{{ buoy_release }}.partial", "{{ buoy_release }}"]
        creates: "{{ buoy_release }}"
  always:
    - name: Remove what did not become a release
      ansible.builtin.file:
        path: "{{ buoy_release }}.partial"
        state: absent
