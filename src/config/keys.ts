import { UsageError } from "../base/errors.ts";

export const MAX_KEY_FILE_BYTES = 4096;
const MIN_KEY_BYTES = 16;
const MAX_KEYS = 4;

/** One key a line, as text. Blank lines and `#` comments are skipped. No message shows any of the file. */
export function parseKeys(path: string, bytes: Uint8Array): [Buffer, ...Buffer[]] {
  const refuse = (problem: string): UsageError =>
    new UsageError(`key-file: ${path}${problem}`, {
      fix: `Copy the file from another member. For a new cluster, make one with: head -c 24 /dev/urandom | base64 > ${path}`,
    });
  if (bytes.length > MAX_KEY_FILE_BYTES) throw refuse(` is larger than ${MAX_KEY_FILE_BYTES} bytes`);
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
  const lines = new TextDecoder(encoding).decode(bytes).split(/\r\n|\r|\n/);
  const keys = lines.flatMap((line, index) => {
    const text = line.trim();
    if (text === "" || text.startsWith("#")) return [];
    if (/[^\x20-\x7e]/.test(text)) throw refuse(`:${index + 1}: a key is printable ASCII text`);
    if (text.length < MIN_KEY_BYTES) throw refuse(`:${index + 1}: a key needs at least ${MIN_KEY_BYTES} characters`);
    return [Buffer.from(text)];
  });
  const [first, ...rest] = keys;
  if (first === undefined) throw refuse(" holds no key");
  if (keys.length > MAX_KEYS) throw refuse(` holds more than ${MAX_KEYS} keys`);
  return [first, ...rest];
}
