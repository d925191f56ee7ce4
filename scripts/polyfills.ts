// Adds what Deno 1.37.2 lacks. compile.ts imports this first in builds that use --compiler, and in no others.
// Only these parts of core-js are loaded, because the rest would replace fast built-ins such as Array.prototype.push.
import "core-js/modules/es.array.from-async.js";
import "core-js/es/iterator/index.js";
import "core-js/es/map/index.js";
import "core-js/es/math/sum-precise.js";
import "core-js/modules/es.promise.try.js";
import "core-js/modules/es.promise.with-resolvers.js";
import "core-js/es/regexp/escape.js";
import "core-js/es/set/index.js";
import crc32 from "crc-32";
import zlib from "node:zlib";

const legacyDeno = Deno as unknown as { isatty(resourceId: number): boolean };

Deno.stdout.isTerminal ??= () => legacyDeno.isatty(1);
Deno.stderr.isTerminal ??= () => legacyDeno.isatty(2);
zlib.crc32 ??= (bytes, checksum) => crc32.buf(bytes as Uint8Array, checksum) >>> 0;
