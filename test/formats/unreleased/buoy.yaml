vip: ["198.18.0.100", "2001:db8::100"]
election: kubernetes
cluster-name: fixtures
services: true
pool: "198.18.8.0/21,2001:db8::1:0/112"
key-file: /etc/buoy.key
check: none
dead-after: 2s
lease-duration: 8
renew-deadline: 6
retry-period: 1
