import { join } from "node:path";

/**
 * Calls `callback` with a new directory, and removes it afterwards.
 *
 * @param temporaryPath A result's temporary directory, in which to create it. It is then on the disk that the user chose,
 * and is removed if the job is killed. By default, it is in the system's temporary directory.
 */
export async function withScratchDirectory<T>(
  temporaryPath: string | undefined,
  callback: (directory: string) => Promise<T>,
): Promise<T> {
  const directory = temporaryPath === undefined
    ? Deno.makeTempDirSync({ prefix: "boldrank" })
    : join(temporaryPath, ".scratch");
  if (temporaryPath !== undefined) Deno.mkdirSync(directory);
  try {
    return await callback(directory);
  } finally {
    Deno.removeSync(directory, { recursive: true });
  }
}
