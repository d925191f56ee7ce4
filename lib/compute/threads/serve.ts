import { getKernelModule } from "../kernels/module.ts";
import { warmUpKernels } from "../kernels/warm_up.ts";
import { isTaskDefined, type Pass, runPartitions } from "./task.ts";

/**
 * Runs a worker's message loop. The first message is the compiled kernel module, and each later one is a pass.
 * @param loaders Import the modules of rarely used tasks. They are called in order until the pass's task is defined.
 */
export function serve(...loaders: (() => Promise<unknown>)[]): void {
  const port = self as unknown as MessagePort;
  async function handleMessage(data: WebAssembly.Module | Pass): Promise<void> {
    if (data instanceof WebAssembly.Module) {
      getKernelModule(data);
      return warmUpKernels();
    }
    for (const load of loaders) if (!isTaskDefined(data.name)) await load();
    const progress = await runPartitions(data);
    if (progress.partitionCount > 0) port.postMessage(progress, data.transferred ?? []);
  }
  let queue = Promise.resolve();
  port.onmessage = ({ data }: MessageEvent): void => void (queue = queue.then(() => handleMessage(data)));
}
