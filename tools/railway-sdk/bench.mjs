// Creates, reads and destroys N sandboxes with Railway's own SDK, ten at a time as Terraform does.
// It prints how many milliseconds the first create took.
import { Sandbox } from "railway";

async function tenAtATime(items, work) {
  const queue = [...items.entries()];
  const results = [];
  await Promise.all(Array.from({ length: 10 }, async () => {
    for (let next; (next = queue.shift()); ) results[next[0]] = await work(next[1]);
  }));
  return results;
}

const start = performance.now();
let first;
const sandboxes = await tenAtATime(Array.from({ length: Number(process.argv[2]) }), async () => {
  const sandbox = await Sandbox.create();
  first ??= performance.now() - start;
  return sandbox;
});
await tenAtATime(sandboxes, (sandbox) => Sandbox.connect(sandbox.id));
await tenAtATime(sandboxes, (sandbox) => sandbox.destroy());
console.log(Math.round(first));
