# Prometheus reads this file as it is. `cluster` keeps several clusters apart, where there is such a label.
groups:
  - name: buoy
    rules:
      - alert: BuoyAddressHasNoHolder
        # On a mesh the holder may be a host that is not scraped, so a node's knowledge of one counts too.
        expr: max by (cluster, address) (buoy_address_has_holder) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No node holds {{ $labels.address }}."
          description: buoy status on any member gives the reason and the fix.
      - alert: BuoyAddressHasTwoHolders
        # A routed address, or one on a mesh, is on every well node.
        expr: sum by (cluster, address) (buoy_address_held and ignoring (way) buoy_address_way{way=~"link|vrrp|gateway"}) > 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} nodes hold {{ $labels.address }}."
          description: The link is split, or the members have different keys or cluster names.
      - alert: BuoyAddressFlaps
        expr: sum by (cluster, job) (increase(buoy_acquisitions_total[15m])) > 6
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The VIP has been taken more than six times in 15 minutes.
          description: The logs say why. If the nodes only pause, raise --dead-after.
      - alert: BuoyNodeUnwell
        # Without a VIP there is no check.
        expr: buoy_well == 0 and buoy_members > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} fails its health check."
          description: It takes the VIP only if no other member is well.
      - alert: BuoyWarns
        expr: buoy_warnings > 0 or buoy_service_warnings > 0 or buoy_balance_warnings > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "buoy on {{ $labels.instance }} has a warning."
          description: buoy status on that node shows it, with the fix.
      - alert: BuoyCannotReachApi
        expr: >-
          sum without (outcome) (rate(buoy_api_requests_total{outcome=~"no-credentials|unauthorized|unreachable|tls|timeout|server-error"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "buoy on {{ $labels.instance }} keeps failing to use the API."
          description: Addresses stay up, but new Services may get none.
      - alert: BuoyServiceNotServed
        # A Service that has no ready pod is its owner's matter.
        expr: >-
          max by (cluster, job, reason) (buoy_services{reason!~"announced|no-selector|no-ready-endpoint|left-to-kube-vip"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} Services are not served: {{ $labels.reason }}."
          description: Each has the cause and the fix in its condition kube-buoy/Ready.
      - alert: BuoyHasNoPlacer
        expr: sum by (cluster, job) (buoy_placer) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No node places the Services' addresses.
          description: The API is away, or kube-vip still holds the Lease.
      - alert: BuoyPoolNearlyFull
        expr: max by (cluster, pool, source, family) (buoy_pool_addresses_used / (buoy_pool_addresses > 1)) >= 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The pool {{ $labels.pool }} is {{ $value | humanizePercentage }} used."
          description: Add a range to it.
      - alert: BuoyBgpSessionDown
        expr: buoy_bgp_session_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no BGP session with {{ $labels.peer }}."
          description: buoy status on that node gives the last error.
      - alert: BuoyBfdDown
        expr: buoy_bfd_session_up == 0 and buoy_bgp_session_up == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has BGP with {{ $labels.peer }}, but no BFD."
          description: If the node dies, it attracts traffic until the hold time ends. Switch BFD on at the router.
      - alert: BuoyMeshServerDown
        expr: max by (cluster, server) (buoy_mesh_server_well) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No peer of the mesh finds {{ $labels.server }} well."
          description: Check the server's port, and its tunnel.
      - alert: BuoyBackendDown
        expr: max by (cluster, backend) (buoy_balance_backend_well) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No node that balances finds {{ $labels.backend }} well."
          description: The other servers take its connections. buoy status on the holder gives the fault.
