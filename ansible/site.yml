---
- name: Install or remove buoy
  hosts: buoy
  become: true
  # The others keep the address while one restarts, and a fault stops the play at the first host.
  serial: 1
  roles:
    - buoy
