// Validates shaders with Tint. See compilers.py for the protocol.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [dawn, file] = process.argv.slice(2);
const { create } = await import(pathToFileURL(dawn));
const gpu = create(["backend=null"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["shader-f16", "subgroups"] });

for (const wgsl of JSON.parse(readFileSync(file, "utf8"))) {
  device.pushErrorScope("validation");
  // WGSL needs this directive, and wgpu refuses it. On the same line, it moves no line number.
  device.createShaderModule({ code: `enable subgroups; ${wgsl}` });
  const error = await device.popErrorScope();
  console.log(JSON.stringify(error?.message ?? null));
}
device.destroy();
// Dawn would keep the event loop alive.
process.stdout.write("", () => process.exit());
