#!/usr/bin/env -S deno run -A
import { main, serveBatchWorker } from "./lib/main.ts";

const port = self as unknown as MessagePort & { name?: string };

// A batch starts this file again in worker threads, to process runs in parallel.
if (port.name === "batch") {
  port.onmessage = ({ data }: MessageEvent): Promise<void> =>
    serveBatchWorker(data, (outcome) => port.postMessage(outcome));
} else if (import.meta.main) Deno.exit(await main(Deno.args));
