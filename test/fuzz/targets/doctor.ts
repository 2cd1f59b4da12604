// All of doctor, from files to the screen. These targets differ in their first inputs.
import { diagnose } from "../../../src/doctor/diagnose.ts";
import { Gatherer } from "../../../src/doctor/gather.ts";
import { toJson } from "../../../src/doctor/output/json.ts";
import { toSarif } from "../../../src/doctor/output/sarif.ts";
import { Redactor } from "../../../src/doctor/output/secrets.ts";
import { toText } from "../../../src/doctor/output/text.ts";
import { createEmbedder } from "../../../src/doctor/read/dispatch.ts";
import { readFiles } from "../../../src/doctor/read/files.ts";
import { Notebook } from "../../../src/doctor/read/notes.ts";
import { splitFiles } from "../files.ts";

async function doctor(input: Buffer): Promise<void> {
  const book = new Notebook(createEmbedder());
  const gatherer = new Gatherer(book);
  for (const [path, content] of splitFiles(input)) gatherer.addBytes(path, Buffer.from(content));
  await readFiles(gatherer.texts.values(), book);
  const redactor = new Redactor(book.secrets);
  const diagnosis = diagnose(book, { clean: (text) => redactor.sentence(text) });
  toText(diagnosis, { colour: false, texts: gatherer.texts, redactor });
  JSON.stringify([toJson(diagnosis), toSarif(diagnosis, "0")]);
  // Doctor catches its own faults, and goes on.
  const bug = diagnosis.notChecked.find(({ reason }) => /(failed|reading it), which is a bug in buoy/.test(reason));
  if (bug) throw new Error(bug.reason);
}

export {
  doctor as doctorAnsible,
  doctor as doctorHosts,
  doctor as doctorLogs,
  doctor as doctorObjects,
  doctor as doctorPackaging,
};
