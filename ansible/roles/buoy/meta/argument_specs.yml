---
argument_specs:
  main:
    short_description: Installs buoy as a systemd service, or removes it
    options:
      buoy_state:
        description: With absent, the service, its files and what it left in the kernel are removed.
        type: str
        choices: [present, absent]
        default: present
      buoy_settings:
        description: The flags of buoy run, without their leading dashes.
        type: dict
      buoy_key:
        description: The key with which members sign their hellos. Several go on a line each.
        type: str
        no_log: true
      buoy_after:
        description: Units that start before buoy and stop after it.
        type: list
        elements: str
      buoy_before:
        description: Units that start after buoy and stop before it.
        type: list
        elements: str
