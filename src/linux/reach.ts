import { request as requestHttp } from "node:http";
import { request as requestHttps } from "node:https";
import { connect } from "node:net";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { codeOf, messageOf } from "../base/errors.ts";

/** Resolves to undefined if the port accepts a connection, else to what went wrong. */
export function tryPort(host: string, port: number, timeoutMs: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: timeoutMs });
    const finish = (fault: string | undefined): void => {
      socket.destroy();
      resolve(fault);
    };
    socket.on("connect", () => finish(undefined));
    socket.on("timeout", () => finish("no answer"));
    socket.on("error", (error) => finish(describe(error)));
  });
}

export function trusting(ca: string): SecureContext {
  return createSecureContext({ ca: [...rootCertificates, ca] });
}

/** Resolves to undefined if a GET is answered with 2xx, else to what went wrong. */
export function tryUrl(
  url: URL,
  secureContext: SecureContext | undefined,
  timeoutMs: number,
): Promise<string | undefined> {
  return new Promise((resolve) => {
    // A new connection each time, since a server that no longer accepts any is not well.
    const options = { agent: false, secureContext };
    const request = (url.protocol === "https:" ? requestHttps : requestHttp)(url, options);
    const finish = (fault: string | undefined): void => {
      clearTimeout(timer);
      request.destroy();
      resolve(fault);
    };
    const timer = setTimeout(finish, timeoutMs, "no answer");
    request.on("response", (response) => {
      const status = response.statusCode ?? 0;
      response.on("error", (error) => finish(describe(error)));
      response.on("end", () => finish(status >= 200 && status < 300 ? undefined : `status ${status}`)).resume();
    });
    request.on("error", (error) => finish(describe(error)));
    request.end();
  });
}

export function describe(error: unknown): string {
  const code = codeOf(error);
  return code === "ECONNREFUSED" ? "connection refused" : (code ?? messageOf(error));
}
