// Drives the mock with Railway's own SDK, as an outside check on it.
// It leaves one sandbox running, and prints its ID.
import assert from "node:assert/strict";
import { Sandbox } from "railway";

const template = Sandbox.template().run("echo built > /built");
const sandbox = await Sandbox.create(template, { env: { KEY: "${{shared.KEY}}" } });
assert.equal((await sandbox.exec("cat /built; echo $KEY")).stdout, "built\nmock-shared-key\n");

const failed = await sandbox.exec("echo oops >&2; exit 3");
assert.deepEqual([failed.exitCode, failed.stderr], [3, "oops\n"]);
assert.equal((await sandbox.execHttp("echo brief")).stdout, "brief\n");

const input = "x".repeat(300_000);
const reader = sandbox.exec("wc -c", { stdin: true });
await reader.stdin.write(input);
await reader.stdin.end();
assert.equal((await reader).stdout, "300000\n");

const started = sandbox.exec("echo early; until [ -e /go ]; do sleep 0.05; done; echo late; exit 4");
const sessionName = await started.sessionName;
await started.detach();
assert.ok((await sandbox.sessions()).some((session) => session.name === sessionName && session.running));
await sandbox.files.write("/go", "");
const followed = await sandbox.exec({ sessionName });
assert.deepEqual([followed.exitCode, followed.stdout], [4, "early\nlate\n"]);

await sandbox.files.write("/new/dir/file", input);
assert.equal(await sandbox.files.read("/new/dir/file"), input);
assert.deepEqual((await sandbox.files.list("/new/dir")).map((entry) => [entry.name, entry.size]), [["file", 300_000]]);

await sandbox.checkpoint("from-the-sdk");
for (const copy of [await sandbox.fork(), await Sandbox.create("from-the-sdk")]) {
  assert.equal((await copy.exec('wc -c < /new/dir/file; echo "[$KEY]"')).stdout, "300000\n[]\n");
  await copy.destroy();
}
const running = (await Sandbox.list()).filter((listed) => listed.status === "RUNNING");
assert.deepEqual(running.map((listed) => listed.id), [sandbox.id]);
console.log(sandbox.id);
