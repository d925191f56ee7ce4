// Prints the duration in seconds of one call to a mod.ts function. Usage: call.ts FUNCTION JSON_ARGUMENTS
import { classify, clean, dimest, dualreg, gica, ica } from "../../mod.ts";

const [name, jsonArguments] = Deno.args, start = performance.now();
await Reflect.apply({ classify, clean, dimest, dualreg, gica, ica }[name]!, undefined, JSON.parse(jsonArguments));
console.log((performance.now() - start) / 1000);
