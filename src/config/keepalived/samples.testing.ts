// Files in the shape that Kubernetes guides and installers write.

export interface Member {
  readonly vip: string;
  /** Every member's address, and this one's place among them. */
  readonly members: readonly string[];
  readonly index: number;
}

export const kubeadmGuide = ({ vip, index }: Member): string => `! A control-plane node
global_defs {
    router_id LVS_DEVEL
}
vrrp_script check_apiserver {
  script "/etc/keepalived/check_apiserver.sh"
  interval 3
  weight -2
  fall 10
  rise 2
}

vrrp_instance VI_1 {
    state ${index === 0 ? "MASTER" : "BACKUP"}
    interface eth0
    virtual_router_id 51
    priority ${index === 0 ? 101 : 100}
    authentication {
        auth_type PASS
        auth_pass 42
    }
    virtual_ipaddress {
        ${vip}
    }
    track_script {
        check_apiserver
    }
}
`;

export const rke2Role = ({ vip, members, index }: Member): string => `global_defs {
}
${["apiserver", "rke2server"]
  .map(
    (name) => `vrrp_script chk_${name} {
    script "/etc/keepalived/check_${name}.sh"
    interval 2
    weight -5
    fall 3
    rise 2
}`,
  )
  .join("\n")}
vrrp_instance VI_1 {
    interface eth0
    virtual_router_id 11
    state ${index === 0 ? "MASTER" : "BACKUP"}
    priority ${150 - index}
    advert_int 1
    unicast_src_ip ${members[index]}
    unicast_peer {
        ${members.filter((_, at) => at !== index).join("\n        ")}
    }
    authentication {
        auth_type PASS
        auth_pass s3cr3t11
    }
    virtual_ipaddress {
        ${vip}
    }
    track_script {
        chk_apiserver
        chk_rke2server
    }
}
`;

export const openShift = ({ vip }: Member): string => `global_defs {
    enable_script_security
    script_user root
    max_auto_priority -1
    vrrp_garp_master_refresh 60
}
vrrp_script chk_lb {
    script "/usr/bin/timeout 1.9 /etc/keepalived/check_apiserver.sh"
    interval 2
    weight 20
    rise 3
    fall 2
}
vrrp_instance cluster_API {
    state BACKUP
    interface eth0
    virtual_router_id 14
    priority 40
    advert_int 1
    authentication {
        auth_type PASS
        auth_pass cluster_api_vip
    }
    virtual_ipaddress {
        ${vip}/24 label vip
    }
    track_script {
        chk_lb
    }
}
`;
