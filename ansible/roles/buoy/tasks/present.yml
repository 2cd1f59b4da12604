---
- name: Check the host and the variables
  ansible.builtin.assert:
    that: item.holds
    fail_msg: "{{ item.otherwise }}"
    quiet: true
  loop_control:
    label: "{{ item.name }}"
  loop:
    - name: host
      holds: "{{ buoy_arch != 'unsupported' and ansible_facts.service_mgr == 'systemd' }}"
      otherwise: >-
        This host has {{ ansible_facts.service_mgr }} on {{ ansible_facts.architecture }}.
        The role needs systemd on x86_64 or aarch64.
    - name: buoy_settings
      holds: "{{ buoy_settings is mapping and buoy_settings | length > 0 }}"
      otherwise: "buoy_settings has no settings. Give at least the address, as in: buoy_settings: {vip: 192.0.2.10}"
    - name: buoy_after and buoy_before
      holds: >-
        {{ [buoy_after, buoy_before] | select('string') | list == []
           and (buoy_after | list + buoy_before | list) | reject('match', '[\w@:.-]+[.][a-z]+\Z') | list == [] }}
      otherwise: "buoy_after and buoy_before must be lists of units' names, such as: [wg-quick@wg0.service]"
    - name: "{{ buoy_program }}"
      holds: "{{ not buoy_link.stat.exists or buoy_is_ours }}"
      otherwise: "{{ buoy_program }} was not installed by this role. Remove that installation first."

- name: Find the tarball on the controller
  ansible.builtin.assert:
    that: buoy_tarballs | length == 1
    fail_msg: >-
      buoy_tarball must name one file on the controller, and {{ buoy_tarball }} names {{ buoy_tarballs | length }}.
      To make one, run: npm run package -- tarball --arch {{ buoy_arch }}
    quiet: true

- name: Read its checksum
  ansible.builtin.stat:
    path: "{{ buoy_tarballs[0] }}"
    checksum_algorithm: sha256
    follow: true
  register: buoy_source
  delegate_to: localhost
  become: false
  vars:
    # An inventory's own setting would beat the keyword.
    ansible_become: false

- name: Look for that release
  ansible.builtin.stat:
    path: "{{ buoy_release }}"
  register: buoy_unpacked

- name: Copy the release
  ansible.builtin.include_tasks: unpack.yml
  when: not buoy_unpacked.stat.exists

# The program checks the settings and writes the unit, so a dry run cannot go on without it.
- name: Set up the service
  ansible.builtin.include_tasks: service.yml
  when: buoy_unpacked.stat.exists or not ansible_check_mode
