import { Document, isScalar, visit } from "yaml";

const FLOW_WIDTH = 80;

/** Kubernetes reads YAML 1.1, where `on`, `1:30` and `0o7` are not all text, so what either version would type is quoted. */
export function toYaml(...objects: readonly unknown[]): string {
  return objects
    .map((object) => {
      const document = new Document(object, { aliasDuplicateObjects: false, compat: "yaml-1.1" });
      visit(document, {
        Seq(_, list) {
          list.flow = list.items.every(isScalar) && list.items.join(", ").length < FLOW_WIDTH;
        },
      });
      return document.toString({ lineWidth: 0, flowCollectionPadding: false });
    })
    .join("---\n");
}
