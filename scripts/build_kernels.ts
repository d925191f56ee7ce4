// Compiles lib/compute/kernels/assembly into lib/compute/kernels/compiled.ts. With --check, fails if that file is stale.
import asc from "assemblyscript/asc";
import { writeGenerated } from "./generated.ts";

const SOURCE = "lib/compute/kernels/assembly/kernels.ts";
const TARGET = "lib/compute/kernels/compiled.ts";

const outputs = new Map<string, Uint8Array | string>();
const flags = "-O3 --runtime stub --noAssert --enable simd,relaxed-simd --bindings raw --outFile kernels.wasm";
const { error, stderr } = await asc.main([SOURCE, ...flags.split(" ")], {
  writeFile: (name: string, content: Uint8Array | string): void => void outputs.set(name, content),
});
if (error) throw new Error(`AssemblyScript failed:\n${stderr}`);

const wasm = new Uint8Array(outputs.get("kernels.wasm") as Uint8Array);
const declarations = (outputs.get("kernels.d.ts") as string).matchAll(/export function (.*)/g);
// Without bindings, a kernel returns a boolean as 0 or 1.
const signatures = Array.from(declarations, ([, signature]) => `  ${signature.replace("): boolean", "): 0 | 1")}\n`);

const text = `// Generated from ./assembly by \`deno task kernels\`.
// deno-fmt-ignore-file

/** An array is passed as its \`byteOffset\`. ./assembly says what each kernel does. */
export interface Kernels {
${signatures.join("")}}

/** Base64, so that it survives bundling. */
export const KERNELS_WASM: string = "${wasm.toBase64()}";
`;
writeGenerated(TARGET, text, "kernels");
