import { expect, test } from "vitest";
import { kubeadmGuide } from "../../../config/keepalived/samples.testing.ts";
import { diagnoseFiles, findingsIn } from "../../testing.ts";

const CONF = kubeadmGuide({ vip: "192.0.2.100", members: [], index: 0 });
const unit = (flags: string): string => `[Service]\nExecStart=/usr/local/bin/buoy run ${flags}\n`;
const JOINS = "--vip 192.0.2.100 --vrrp-id 51 --vrrp-password-file /etc/buoy/password";
const alarms = async (flags: string, conf = CONF): Promise<string[]> =>
  (await findingsIn({ "keepalived.conf": conf, "buoy.service": unit(flags) })).filter(
    (each) => !each.startsWith("info"),
  );

test.each([JOINS, "--keepalived-conf /etc/keepalived/keepalived.conf"])("%s agrees with keepalived", async (flags) => {
  expect(await alarms(flags)).toEqual([]);
});

test.each([
  [JOINS.replace("51", "52"), "vrrp-router-ids-differ"],
  [`${JOINS} --vrrp-interval 2s`, "vrrp-members-disagree"],
  [`${JOINS} --vrrp-peer 192.0.2.1`, "vrrp-members-disagree"],
  ["--vip 192.0.2.100 --vrrp-id 51", "vrrp-members-disagree"],
  ["--vip 192.0.2.101 --vrrp-id 51", "vrrp-router-id-shared"],
  ["--vip 192.0.2.100", "vip-claimed-twice"],
])("%s does not", async (flags, id) => {
  expect(await alarms(flags)).toEqual([expect.stringContaining(id)]);
});

test("what buoy lacks is a finding only where buoy is to run the file", async () => {
  const conf = `virtual_server 192.0.2.100 6443 {\n}\n${CONF}`;
  expect(await alarms(JOINS, conf)).toEqual([]);
  const { findings } = await diagnoseFiles({
    "keepalived.conf": conf,
    "buoy.service": unit("--keepalived-conf /k.conf"),
  });
  expect(findings.filter(({ severity }) => severity === "error")).toMatchObject([
    {
      id: "vrrp-conf-refused-by-buoy",
      at: { line: 1 },
      message: expect.stringContaining("virtual_server: this keyword is not supported"),
    },
  ]);
});
