import { expect, test } from "vitest";
import { UsageError } from "../base/errors.ts";
import { MAX_KEY_FILE_BYTES, parseKeys } from "./keys.ts";

const KEY = "Zq7+Xv9/Kw3Jy5Qx";
const OLD = "Wj8 #Vz2 Qk4=Xp6Zy";

function parse(file: string | Buffer): string[] {
  return parseKeys("buoy.key", Buffer.from(file)).map(String);
}

function refusal(file: string | Buffer): UsageError {
  try {
    parse(file);
  } catch (error) {
    if (error instanceof UsageError) return error;
    throw error;
  }
  throw new Error("accepted");
}

test.each([
  ["no last newline", `${KEY}\n${OLD}`],
  ["Windows line ends", `${KEY}\r\n${OLD}\r\n`],
  ["carriage returns alone", `${KEY}\r${OLD}\r`],
  ["a byte order mark", `\ufeff${KEY}\n${OLD}\n`],
  ["UTF-16, as from PowerShell", Buffer.from(`\ufeff${KEY}\r\n${OLD}\r\n`, "utf16le")],
  ["indents and trailing spaces", `  ${KEY}\u00a0\n\t${OLD}  \n`],
  ["comments and blank lines", `# clé du cluster\n\n${KEY}\n  # until May\n${OLD}\n\n`],
  ["the largest size", `${KEY}\n${OLD}`.padEnd(MAX_KEY_FILE_BYTES, "\n")],
])("a file with %s gives the same keys, in order", (_, file) => {
  expect(parse(file)).toEqual([KEY, OLD]);
});

test("four keys are allowed", () => {
  expect(parse(`${KEY}\n`.repeat(4))).toHaveLength(4);
});

test.each([
  ["nothing", "", " holds no key"],
  ["a key in a comment", `# ${KEY}\n`, " holds no key"],
  ["a short key", `${KEY}\r\n\r\n${KEY.slice(1)}\r\n`, ":3: a key needs at least 16 characters"],
  ["curly quotes", `“${KEY}”`, ":1: a key is printable ASCII text"],
  ["raw bytes", Buffer.from(`${KEY}\x80\x00`, "latin1"), ":1: a key is printable ASCII text"],
  ["UTF-16 with no mark", Buffer.from(KEY, "utf16le"), ":1: a key is printable ASCII text"],
  ["five keys", `${KEY}\n`.repeat(5), " holds more than 4 keys"],
  ["a byte too many", KEY.padEnd(MAX_KEY_FILE_BYTES + 1, "\n"), " is larger than 4096 bytes"],
])("a file of %s is refused, and none of it is shown", (_, file, problem) => {
  const { message, fix, cause } = refusal(file);
  expect(message).toBe(`key-file: buoy.key${problem}`);
  expect(fix).toContain("base64 > buoy.key");
  expect(`${fix} ${cause}`).not.toContain(KEY.slice(4, 10));
});
