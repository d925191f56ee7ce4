import assert from "node:assert/strict";
import { chmodSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { assertWorks, DENO, ROOT, run, test, TOOLS, tryCommand } from "./support.ts";

// Binds the image read-only and the data writable, then runs a command there as a user whom the image does not know.
const ENTER = `
  root=$1 data=$2; shift 2
  mkdir -p "$root$data"
  mount --bind "$root" "$root"
  mount -o remount,bind,ro "$root"
  mount --bind "$data" "$root$data"
  mount --rbind /dev "$root/dev"
  mount --rbind /proc "$root/proc"
  exec chroot --userspec 4321:4321 "$root" env -i PATH=/usr/local/bin:/usr/bin "$@"`;

test("the image builds, and works as any user on a read-only file system", (directory) => {
  const storage = ["--storage-driver", "vfs", "--root", join(directory, "root"), "--runroot", join(directory, "run")];
  const buildah = (...args: string[]) => run(["buildah", ...storage, ...args]).trim();

  const base = buildah("from", "scratch");
  buildah("copy", base, join(TOOLS, "debian-12"), "/");
  buildah("commit", base, "localhost/base");
  buildah("copy", base, DENO, "/usr/bin/deno");
  buildah("config", "--env", "DENO_DIR=/deno-dir", base);
  buildah("commit", "--rm", base, "localhost/builder");

  // The builder gets its packages from this machine's cache, which a first bundle fills.
  run([DENO, "task", "compile", "--unpacked", "--out", directory], { cwd: ROOT });
  const cache = JSON.parse(run([DENO, "info", "--json"])).denoDir;
  const bases = ["--build-arg", "BASE=localhost/base", "--build-arg", "BUILDER=localhost/builder"];
  buildah("bud", "--isolation", "chroot", "--pull-never", ...bases, "-v", `${cache}:/deno-dir`, "-t", "boldrank", ROOT);

  const { config } = JSON.parse(buildah("inspect", "--type", "image", "boldrank")).OCIv1;
  assert.equal(config.Entrypoint, undefined);
  const container = buildah("from", "--pull-never", "boldrank");
  const inside = (...command: string[]) => buildah("run", "--isolation", "chroot", container, "--", ...command);
  assert.match(inside(...config.Cmd), /^Usage: boldrank/);
  assert.equal(inside("id", "-u"), "65534");

  const [root, data] = [buildah("mount", container), join(directory, "data")];
  mkdirSync(data);
  chmodSync(data, 0o777);
  chmodSync(dirname(data), 0o755);
  const entered = ["unshare", "--mount", "--net", "sh", "-ec", ENTER, "sh", root, data];
  assert.match(tryCommand([...entered, "touch", "/tmp/file"]).log, /Read-only file system/);
  assert.match(run([...entered, "bash", "-c", "ps -o comm= -p $$; true"]), /^bash/);
  assertWorks((...args) => run([...entered, "boldrank", ...args]), data);
});
