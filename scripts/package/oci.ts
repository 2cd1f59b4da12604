// The OCI image layout, as one tar file.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { archive, compress, EPOCH_SECONDS, sha256 } from "./archive.ts";
import { type Architecture, put } from "./shared.ts";

export interface ImageConfig {
  readonly Entrypoint: readonly string[];
  readonly Env?: readonly string[];
  readonly Labels?: Readonly<Record<string, string>>;
}

export interface Layer {
  readonly file: string;
  /** Of the content before compression. */
  readonly digest: string;
}

export interface Image {
  readonly arch: Architecture;
  readonly config: ImageConfig;
  readonly layers: readonly Layer[];
}

interface Descriptor {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
}

const mediaType = (kind: string): string => `application/vnd.oci.image.${kind}`;
const pathOf = ({ digest }: Descriptor): string => `blobs/${digest.replace(":", "/")}`;
const indexOf = (manifests: readonly object[]): object => ({
  schemaVersion: 2,
  mediaType: mediaType("index.v1+json"),
  manifests,
});

/** The layer's file is written beside the folder. */
export async function makeLayer(folder: string): Promise<Layer> {
  const file = `${folder}.tar.gz`;
  return { file, digest: `sha256:${await compress(folder, file)}` };
}

export function writeArchive(file: string, name: string, images: readonly Image[]): void {
  const layout = mkdtempSync(join(tmpdir(), "buoy-oci-"));
  const blob = (kind: string, bytes: Uint8Array): Descriptor => {
    const descriptor = { mediaType: mediaType(kind), digest: `sha256:${sha256(bytes)}`, size: bytes.length };
    put(join(layout, pathOf(descriptor)), bytes);
    return descriptor;
  };
  const json = (kind: string, value: object): Descriptor => blob(`${kind}.v1+json`, Buffer.from(JSON.stringify(value)));
  try {
    const manifests = images.map((image) => {
      const platform = { architecture: image.arch, os: "linux" };
      const config = json("config", {
        created: new Date(EPOCH_SECONDS * 1000).toISOString(),
        ...platform,
        config: image.config,
        rootfs: { type: "layers", diff_ids: image.layers.map(({ digest }) => digest) },
      });
      const layers = image.layers.map((layer) => blob("layer.v1.tar+gzip", readFileSync(layer.file)));
      // `docker load` reads this, which has no place for a second platform.
      const docker = [{ Config: pathOf(config), RepoTags: [name], Layers: layers.map(pathOf) }];
      if (images.length === 1) put(join(layout, "manifest.json"), JSON.stringify(docker));
      const manifest = { schemaVersion: 2, mediaType: mediaType("manifest.v1+json"), config, layers };
      return { ...json("manifest", manifest), platform };
    });
    const top = manifests.length === 1 ? manifests[0] : json("index", indexOf(manifests));
    const annotations = { "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name };
    put(join(layout, "index.json"), JSON.stringify(indexOf([{ ...top, annotations }])));
    put(join(layout, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
    archive(layout, file);
  } finally {
    rmSync(layout, { recursive: true, force: true });
  }
}
