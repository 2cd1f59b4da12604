---
- name: Gather the facts that the play left out
  ansible.builtin.setup:
    gather_subset: [min]
  when: ansible_facts.architecture is undefined or ansible_facts.service_mgr is undefined

- name: Look for an earlier installation
  ansible.builtin.stat:
    path: "{{ buoy_program }}"
    get_checksum: false
  register: buoy_link

- name: Bring buoy to its state
  ansible.builtin.include_tasks: "{{ buoy_state }}.yml"
