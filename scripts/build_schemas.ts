// Writes the sidecars' JSON Schemas from their TypeScript types. With --check, fails if one is stale.
import { createGenerator } from "ts-json-schema-generator";
import { toJson } from "../lib/io/write.ts";
import { writeGenerated } from "./generated.ts";

const SIDECARS = {
  dimest: { path: "lib/stages/dimest/sidecar.ts", type: "DimestSidecar" },
  ica: { path: "lib/stages/ica/sidecar.ts", type: "IcaSidecar" },
  gica: { path: "lib/stages/gica/sidecar.ts", type: "GicaSidecar" },
  dualreg: { path: "lib/stages/dualreg/sidecar.ts", type: "DualregSidecar" },
  classify: { path: "lib/stages/classify/sidecar.ts", type: "ClassifySidecar" },
  clean: { path: "lib/stages/clean/sidecar.ts", type: "CleanSidecar" },
  sweep: { path: "lib/stages/sweep/sidecar.ts", type: "SweepSidecar" },
  reml: { path: "lib/stages/reml/sidecar.ts", type: "RemlSidecar" },
};

for (const [name, source] of Object.entries(SIDECARS)) {
  // Later releases, and users, may add keys.
  const generator = createGenerator({ ...source, skipTypeCheck: true, topRef: false, additionalProperties: true });
  writeGenerated(`schemas/${name}.schema.json`, toJson(generator.createSchema(source.type)), "schemas");
}
