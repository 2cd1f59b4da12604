# For `promtool test rules`. Each alert has a case in which it fires, beside one like it in which it must not.
rule_files: [../../charts/buoy/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'buoy_address_has_holder{instance="a",address="lost"}', values: 0x30 }
      - { series: 'buoy_address_has_holder{instance="a",address="held"}', values: 0x30 }
      - { series: 'buoy_address_has_holder{instance="b",address="held"}', values: 1x30 }

      - { series: 'buoy_address_held{instance="a",address="split"}', values: 1x30 }
      - { series: 'buoy_address_held{instance="b",address="split"}', values: 1x30 }
      - { series: 'buoy_address_way{instance="a",address="split",way="link"}', values: 1x30 }
      - { series: 'buoy_address_way{instance="b",address="split",way="link"}', values: 1x30 }
      - { series: 'buoy_address_held{instance="a",address="masters"}', values: 1x30 }
      - { series: 'buoy_address_held{instance="b",address="masters"}', values: 1x30 }
      - { series: 'buoy_address_way{instance="a",address="masters",way="vrrp"}', values: 1x30 }
      - { series: 'buoy_address_way{instance="b",address="masters",way="vrrp"}', values: 1x30 }
      - { series: 'buoy_address_held{instance="a",address="routed"}', values: 1x30 }
      - { series: 'buoy_address_held{instance="b",address="routed"}', values: 1x30 }
      - { series: 'buoy_address_way{instance="a",address="routed",way="bgp"}', values: 1x30 }
      - { series: 'buoy_address_way{instance="b",address="routed",way="bgp"}', values: 1x30 }

      - { series: 'buoy_acquisitions_total{job="flaps"}', values: 0+1x30 }
      - { series: 'buoy_acquisitions_total{job="upgraded"}', values: 0x20 1 2 3x8 }

      - { series: 'buoy_well{instance="ill"}', values: 0x30 }
      - { series: 'buoy_members{instance="ill"}', values: 3x30 }
      - { series: 'buoy_well{instance="services-only"}', values: 0x30 }
      - { series: 'buoy_members{instance="services-only"}', values: 0x30 }

      - { series: 'buoy_warnings{instance="a"}', values: 0x30 }
      - { series: 'buoy_service_warnings{instance="a"}', values: 1x30 }
      - { series: 'buoy_warnings{instance="brief"}', values: 0x25 1x4 }
      - { series: 'buoy_balance_warnings{instance="walled",front="f"}', values: 1x30 }

      - { series: 'buoy_api_requests_total{instance="cut",outcome="unreachable"}', values: 0+9x30 }
      - { series: 'buoy_api_requests_total{instance="no-metallb",outcome="not-found"}', values: 0+9x30 }

      - { series: 'buoy_services{instance="a",reason="pool-full"}', values: 2x30 }
      - { series: 'buoy_services{instance="b",reason="pool-full"}', values: 2x30 }
      - { series: 'buoy_services{instance="a",reason="announced"}', values: 9x30 }
      - { series: 'buoy_services{instance="a",reason="no-ready-endpoint"}', values: 1x30 }

      - { series: 'buoy_placer{job="none",instance="a"}', values: 0x30 }
      - { series: 'buoy_placer{job="one",instance="a"}', values: 0x30 }
      - { series: 'buoy_placer{job="one",instance="b"}', values: 1x30 }

      - { series: 'buoy_pool_addresses{pool="tight"}', values: 10x30 }
      - { series: 'buoy_pool_addresses_used{pool="tight"}', values: 9x30 }
      - { series: 'buoy_pool_addresses{pool="roomy"}', values: 10x30 }
      - { series: 'buoy_pool_addresses_used{pool="roomy"}', values: 8x30 }
      - { series: 'buoy_pool_addresses{pool="single"}', values: 1x30 }
      - { series: 'buoy_pool_addresses_used{pool="single"}', values: 1x30 }

      - { series: 'buoy_bgp_session_up{peer="down"}', values: 0x30 }
      - { series: 'buoy_bfd_session_up{peer="down"}', values: 0x30 }
      - { series: 'buoy_bgp_session_up{peer="no-bfd"}', values: 1x30 }
      - { series: 'buoy_bfd_session_up{peer="no-bfd"}', values: 0x30 }

      - { series: 'buoy_mesh_server_well{instance="a",server="dead"}', values: 0x30 }
      - { series: 'buoy_mesh_server_well{instance="a",server="far"}', values: 0x30 }
      - { series: 'buoy_mesh_server_well{instance="b",server="far"}', values: 1x30 }

      - { series: 'buoy_balance_backend_well{instance="a",backend="dead"}', values: 0x30 }
      - { series: 'buoy_balance_backend_well{instance="a",backend="far"}', values: 0x30 }
      - { series: 'buoy_balance_backend_well{instance="b",backend="far"}', values: 1x30 }
    promql_expr_test:
      # All that fire, so one too many fails too.
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="BuoyAddressHasNoHolder",address="lost"}', value: 1 }
          - { labels: '{alertname="BuoyAddressHasTwoHolders",address="split"}', value: 1 }
          - { labels: '{alertname="BuoyAddressHasTwoHolders",address="masters"}', value: 1 }
          - { labels: '{alertname="BuoyAddressFlaps",job="flaps"}', value: 1 }
          - { labels: '{alertname="BuoyNodeUnwell",instance="ill"}', value: 1 }
          - { labels: '{alertname="BuoyWarns",instance="a"}', value: 1 }
          - { labels: '{alertname="BuoyWarns",instance="walled",front="f"}', value: 1 }
          - { labels: '{alertname="BuoyCannotReachApi",instance="cut"}', value: 1 }
          - { labels: '{alertname="BuoyServiceNotServed",reason="pool-full"}', value: 1 }
          - { labels: '{alertname="BuoyHasNoPlacer",job="none"}', value: 1 }
          - { labels: '{alertname="BuoyPoolNearlyFull",pool="tight"}', value: 1 }
          - { labels: '{alertname="BuoyBgpSessionDown",peer="down"}', value: 1 }
          - { labels: '{alertname="BuoyBfdDown",peer="no-bfd"}', value: 1 }
          - { labels: '{alertname="BuoyMeshServerDown",server="dead"}', value: 1 }
          - { labels: '{alertname="BuoyBackendDown",backend="dead"}', value: 1 }
    alert_rule_test:
      - alertname: BuoyPoolNearlyFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, pool: tight }
            exp_annotations: { summary: The pool tight is 90% used., description: Add a range to it. }
