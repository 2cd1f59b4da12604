import { describe, expect } from "vitest";
import {
  FAMILIES,
  Group,
  LONG_FENCE,
  NO_REPEATS,
  names,
  outcome,
  PAST_FENCE_MS,
  serveHttp,
  test,
} from "./lib/group.ts";
import { ARP, HELLO, type Lab, now, sleep, until, VIP4, VIP6 } from "./lib/index.ts";

const PORT = 8080;

describe.concurrent("the link election", () => {
  describe.each(FAMILIES)("$family", ({ vip }) => {
    test("row 1: the first node holds a fenced, deprecated host address", async ({ bareLab }) => {
      const { holder, client } = await Group.start(bareLab, { vip, size: 1 });
      const address = (await holder.addresses()).find((each) => each.address === vip);
      const prefix = vip === VIP4 ? 32 : 128;
      expect(address).toMatchObject({ link: "eth0", prefix, scope: "global", deprecated: true, tentative: false });
      expect(address?.validSeconds).toBeLessThanOrEqual(3);
      expect(await client.whoAnswers(vip)).toEqual([holder.mac]);
    });

    test("row 2: nodes that start at once have one holder", async ({ lab }) => {
      const { group, holder } = await Group.start(lab, { vip });
      await sleep(1500);
      expect(group.story(0)).toEqual(names(holder));
    });

    test("row 3: the holder loses power, and the client goes on with the successor", async ({ lab }) => {
      const { group, holder, successor, client } = await Group.start(lab, { vip, args: NO_REPEATS });
      await group.meet();
      const ping = await lab.ping(client, vip);
      await ping.answeredBy(holder);
      await holder.powerOff();
      await ping.answeredBy(successor);
      await ping.stop();
      expect(ping.hosts()).toEqual(names(holder, successor));
      expect(group.story()).toEqual(names(holder, successor));
      expect(await group.status(successor)).toMatchObject({
        reason: "silent",
        why: `${holder.name} stopped answering`,
      });
    });

    test("row 3: an idle client gets a reset from the successor", async ({ lab }) => {
      const { group, holder, successor, client } = await Group.start(lab, { vip, size: 2 });
      await holder.listen(PORT);
      const cable = await successor.capture();
      const connection = await client.connect(vip, PORT);
      // The holder lists its connections to the others now and then. A list is kind 2, with at least one field.
      const isList = (frame: Buffer) => frame[19] === 2 && frame.readUInt16BE(20) > 16;
      await until(() => cable.frames({ etherType: HELLO }).some(({ bytes }) => isList(bytes)), { withinMs: 40_000 });
      expect(connection.ending).toBeUndefined();
      await holder.powerOff();
      await group.heldBy(successor);
      expect((await connection.ended()).how).toBe("ECONNRESET");
    });

    test("row 4: SIGTERM hands over, and resets the address's connections and no other", async ({ lab }) => {
      const { group, holder, successor, client } = await Group.start(lab, {
        vip,
        args: [...LONG_FENCE, ...NO_REPEATS],
      });
      await Promise.all([group.meet(), holder.listen(PORT)]);
      const own = vip === VIP4 ? holder.ipv4 : holder.ipv6;
      const [toVip, toNode] = await Promise.all([client.connect(vip, PORT), client.connect(own, PORT)]);
      expect(await group.daemon(holder).stop()).toBe(0);
      expect(await holder.holds(vip)).toBe(false);
      await group.leadsTo(successor);
      expect((await toVip.ended()).how).toBe("ECONNRESET");
      expect((await group.status(successor)).reason).toBe("stopping");
      expect(toNode.ending).toBeUndefined();
      expect(group.story()).toEqual(names(holder, successor));
    });

    test("row 4: buoy move hands over from any node, and resets idle clients", async ({ lab }) => {
      const { group, holder, successor, last, client } = await Group.start(lab, { vip, args: NO_REPEATS });
      await Promise.all([group.meet(), holder.listen(PORT)]);
      const connection = await client.connect(vip, PORT);
      expect(await successor.cli(["move", vip, "--to", last.name])).toMatchObject(
        outcome(0, `${vip} moved from ${holder.name} to ${last.name}`),
      );
      expect((await connection.ended()).how).toBe("ECONNRESET");
      await group.leadsTo(last);
      expect(await last.cli(["move", vip])).toMatchObject(outcome(0, `moved from ${last.name}`));
      const third = await group.agreement();
      await group.leadsTo(third);
      expect(group.story()).toEqual(names(holder, last, third));
    });

    test("row 5: a killed holder's kernel serves until the fence; restarted, it stands by", async ({ lab }) => {
      const { group, holder, standbys } = await Group.start(lab, { vip });
      await group.daemon(holder).kill();
      await until(() => !group.holders.current().includes(holder.name));
      const next = await group.agreement(standbys);
      group.run(holder);
      await group.agreement();
      await sleep(1500);
      expect(group.story()).toEqual(names(holder, next));
    });

    test("row 5: a holder restarted inside the fence keeps the address without a gap", async ({ lab }) => {
      const { group, holder, successor } = await Group.start(lab, { vip, args: LONG_FENCE });
      await group.daemon(holder).kill();
      await group.explains(successor, "holder-silent");
      await group.run(holder).reaches("holding");
      await group.explains(successor, "inherited");
      expect(group.story()).toEqual(names(holder));
    });

    test("row 18: of two nodes with no gateway, the other takes over", async ({ bareLab }) => {
      const { group, holder, successor } = await Group.start(bareLab, { vip, size: 2, args: NO_REPEATS });
      await group.meet();
      await holder.powerOff();
      await group.leadsTo(successor);
      expect(group.story()).toEqual(names(holder, successor));
    });
  });

  test("rows 3 and 4: an address of each family moves together", async ({ lab }) => {
    const { group, holder, successor, last, client } = await Group.start(lab, { args: ["--vip", VIP6] });
    const answering = () => Promise.all([client.whoAnswers(VIP4), client.whoAnswers(VIP6)]);
    expect(await answering()).toEqual([[holder.mac], [holder.mac]]);
    expect(await holder.cli(["move", VIP6, "--to", last.name])).toMatchObject(outcome(0, "moved"));
    expect(await answering()).toEqual([[last.mac], [last.mac]]);
    await last.powerOff();
    const third = await group.agreement([holder, successor]);
    expect(await answering()).toEqual([[third.mac], [third.mac]]);
  });

  test("row 5: a holder frozen past the fence does not take the address back", async ({ lab }) => {
    const { group, holder, standbys } = await Group.start(lab);
    group.daemon(holder).freeze();
    await until(() => !group.holders.current().includes(holder.name));
    const next = await group.agreement(standbys);
    const cable = await holder.capture();
    group.daemon(holder).thaw();
    await group.agreement();
    await sleep(1500);
    expect(group.story()).toEqual(names(holder, next));
    expect(group.holders.msWithTwo()).toBe(0);
    expect(cable.frames({ direction: "sent", sender: VIP4 })).toEqual([]);
  });

  test("row 5: a holder that resumes inside the fence keeps the address", async ({ lab }) => {
    const { group, holder, successor } = await Group.start(lab, { args: LONG_FENCE });
    group.daemon(holder).freeze();
    await group.explains(successor, "holder-silent");
    expect((await group.status(successor)).holder).toBe(holder.name);
    await sleep(1500);
    group.daemon(holder).thaw();
    await group.explains(successor, "free");
    await sleep(1000);
    expect(group.story()).toEqual(names(holder));
  });

  test("with no gateway, the last node outlives two holders", async ({ bareLab }) => {
    const { group, holder, successor, last } = await Group.start(bareLab);
    await holder.powerOff();
    await group.agreement([successor, last]);
    await until(() => !group.hears(last).includes(holder.name));
    await successor.powerOff();
    await group.heldBy(last);
    expect(group.story()).toEqual(names(holder, successor, last));
  });

  describe.each([
    { fault: "--port is refused", args: ["--port", `${PORT}`], how: "kill" },
    { fault: "--check-url is refused", args: ["--check-url", `http://127.0.0.1:${PORT}/ready`], how: "kill" },
    { fault: "--check-url hangs", args: ["--check-url", `http://127.0.0.1:${PORT}/ready`], how: "freeze" },
    { fault: "--port hangs", args: ["--port", `${PORT}`], how: "drop" },
  ] as const)("row 8: $fault", ({ args, how }) => {
    test("on the holder, and the address goes to a node that is well", async ({ lab }) => {
      const group = await Group.prepare(lab, { args });
      const servers = await Promise.all(group.hosts.map((host) => serveHttp(host, PORT)));
      const { holder, successor, last } = await group.form();
      for (const host of [successor, holder]) {
        // A frozen server's kernel would still accept connections.
        const drop = `add table inet t; add chain inet t c { type filter hook input priority 0; }; add rule inet t c tcp dport ${PORT} drop`;
        if (how === "drop") await host.run(["nft", drop]);
        else await servers[group.hosts.indexOf(host)]?.[how]();
        await until(() =>
          group
            .daemon(host)
            .log()
            .some(({ id }) => id === "unwell"),
        );
      }
      await group.heldBy(last);
      expect(group.story()).toEqual(names(holder, last));
      expect((await group.status(last)).why).toBe(`${holder.name} failed its health check`);
    });
  });

  test("row 8: when all fall ill and recover, each at its own moment, nothing moves", async ({ lab }) => {
    const group = await Group.prepare(lab, { args: ["--check-url", `http://127.0.0.1:${PORT}/`] });
    const servers = await Promise.all(group.hosts.map((host) => serveHttp(host, PORT)));
    const { holder, standbys } = await group.form();
    const server = (host: typeof holder) => servers[group.hosts.indexOf(host)];
    server(holder)?.freeze();
    await sleep(200);
    for (const host of standbys) server(host)?.freeze();
    await until(async () => (await group.status(holder)).members.every(({ well }) => !well), { everyMs: 1000 });
    await sleep(2000);
    for (const host of standbys) server(host)?.thaw();
    await sleep(1500);
    server(holder)?.thaw();
    await until(async () => (await group.status(holder)).members.every(({ well }) => well), { everyMs: 1000 });
    expect(group.story()).toEqual(names(holder));
  });

  test("row 15: a former holder returns, and nothing moves", async ({ lab }) => {
    const { group, holder, successor } = await Group.start(lab);
    await holder.powerOff();
    await group.heldBy(successor);
    await holder.powerOn();
    group.run(holder);
    await group.agreement();
    // A preferred node would have been given the address after 5 s.
    await sleep(7000);
    expect(group.story()).toEqual(names(holder, successor));
  });

  test("row 15: a preferred node gets the address back, but not from an operator's choice", async ({ lab }) => {
    const group = await Group.prepare(lab, { size: 2 });
    const [a, b] = [group.host("a"), group.host("b")];
    await group.run(a, ["--preference", "200"]).reaches("holding");
    await group.form();
    await a.powerOff();
    await group.heldBy(b);
    await a.powerOn();
    group.run(a, ["--preference", "200"]);
    await group.explains(a, "preferred");
    expect(await a.cli(["move", VIP4])).toMatchObject(outcome(0, "moved from a to b"));
    await sleep(7000);
    expect(group.story()).toEqual(["a", "b", "a", "b"]);
  });

  describe.each(["inside", "after"])(
    "row 19: a paused VM that resumes %s the fence yields to its successor",
    (when) => {
      async function pauseAndResume(lab: Lab, size: 2 | 3): Promise<void> {
        const args = [...NO_REPEATS, ...(when === "inside" ? LONG_FENCE : [])];
        const { group, holder, standbys } = await Group.start(lab, { size, args });
        await group.meet();
        group.daemon(holder).freeze();
        await holder.cut();
        const next = await group.agreement(standbys);
        await sleep(when === "inside" ? 1500 : PAST_FENCE_MS);
        expect(await holder.holds(VIP4)).toBe(when === "inside");
        const resumed = await holder.reconnect();
        group.daemon(holder).thaw();
        expect(await group.agreement()).toBe(next);
        await sleep(1500);
        await group.leadsTo(next);
        expect(group.story(resumed).slice(when === "inside" ? -1 : 0)).toEqual(names(next));
        expect(group.daemon(next).state()).toBe("holding");
        expect(group.daemon(next).log()).not.toContainEqual(expect.objectContaining({ event: "released" }));
      }

      test("among three nodes", ({ lab }) => pauseAndResume(lab, 3));
      test("between two with no gateway", ({ bareLab }) => pauseAndResume(bareLab, 2));
    },
  );

  test("--dead-after 20ms replaces a dead holder, and not a frozen one", async ({ lab }) => {
    const { group, holder, standbys } = await Group.start(lab, { args: ["--dead-after", "20ms", ...LONG_FENCE] });
    await sleep(1500);
    group.daemon(holder).freeze();
    await sleep(1500);
    expect(group.story()).toEqual(names(holder));
    await holder.powerOff();
    const next = await group.agreement(standbys);
    await sleep(1000);
    expect(group.story()).toEqual(names(holder, next));
  });

  test("--dead-after 2s sits out a short silence, and replaces a dead holder", async ({ lab }) => {
    const { group, holder, successor } = await Group.start(lab, { args: ["--dead-after", "2s"] });
    await holder.cut();
    await sleep(600);
    await holder.reconnect();
    await sleep(2500);
    expect(group.story()).toEqual(names(holder));
    await holder.powerOff();
    await group.heldBy(successor);
    expect(group.story()).toEqual(names(holder, successor));
  });

  test("no port sends over 15 ARP frames in a second: at start, at rest, frozen or failing over", async ({ lab }) => {
    const group = await Group.prepare(lab, { args: LONG_FENCE });
    const cables = await Promise.all(group.hosts.map((host) => host.capture()));
    const { holder, standbys } = await group.form();
    const expectFewArps = (phase: string, since: number) => {
      const peaks = cables.map((cable) => cable.peakPerSecond({ direction: "sent", etherType: ARP, since }));
      expect(Math.max(...peaks), `${phase}: ${peaks}`).toBeGreaterThan(0);
      expect(Math.max(...peaks), `${phase}: ${peaks}`).toBeLessThanOrEqual(15);
    };
    await sleep(1000);
    expectFewArps("at start", 0);

    const resting = now();
    await sleep(4000);
    expectFewArps("at rest", resting);
    for (const [index, host] of group.hosts.entries()) {
      const hellos = cables[index]?.perSecond({ direction: "sent", kind: "hello", since: resting });
      expect(hellos).toBeGreaterThan(host === holder ? 8 : 1);
      expect(hellos).toBeLessThan(host === holder ? 25 : 8);
    }

    const frozen = group.daemon(holder).freeze();
    await sleep(3000);
    expectFewArps("with a frozen holder", frozen);

    await holder.powerOff();
    const next = await group.agreement(standbys);
    await sleep(2000);
    expectFewArps("when the frozen holder dies", frozen);

    await next.powerOff();
    await group.agreement(standbys.filter((host) => host !== next));
    await sleep(2000);
    expectFewArps("when a running holder dies", frozen);
  });
});
