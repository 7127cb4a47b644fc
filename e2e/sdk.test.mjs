// Runs in a project that has installed the packed sdk/js, against a running Toolrail.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { Client, NativeToolBelt, ToolRegistry } from "toolrail";
import agentBrowser, { execute } from "toolrail/agent-browser";
import autoland from "toolrail/autoland";

const client = new Client();
await client.call("write", { path: "a.txt", content: "kept" });
await assert.rejects(client.call("read", { path: ".env" }), { code: "denied" });
await assert.rejects(new Client({ token: "wrong" }).tools(), { code: "unauthorized" });

const belt = await new NativeToolBelt().load();
assert.match(JSON.stringify(await belt.getTool("read").execute({ path: "a.txt" })), /kept/);

let runs = 0;
const input_schema = { type: "object", required: ["amount"], properties: { amount: { type: "integer" } } };
const remove = belt.registerTool({ name: "refund", description: "Pay back.", input_schema, safety_level: "danger", execute: ({ amount }) => ({ amount, run: ++runs }) });
await assert.rejects(belt.execute("refund", { amount: [] }), { code: "invalid_arguments" });
await assert.rejects(belt.execute("refund", { amount: 501 }), { code: "denied" });
const { approvalId } = await belt.execute("refund", { amount: 5 }).catch((error) => error);
execFileSync("toolrail", ["approve", approvalId, "--yes"]);
assert.deepEqual(await belt.execute("refund", { amount: 5 }), { amount: 5, run: 1 });
await assert.rejects(belt.execute("refund", { amount: 5 }), { code: "approval_required" });
remove();
await assert.rejects(belt.execute("refund", { amount: 5 }), { code: "unknown_tool" });

belt.registerTool({ name: "exact", description: "Be exact.", input_schema, execute: (input) => input }, { strict: true });
assert.deepEqual(await belt.execute("exact", { amount: 1 }), { amount: 1 });
await assert.rejects(belt.execute("exact", { amount: 1, tip: 2 }), { code: "invalid_arguments", message: /tip is not allowed/ });

belt.registerTool({ name: "act", description: "Act.", execute: ({ how }) => ({ hang: () => new Promise(() => {}), nothing() {}, text: () => "7" })[how]() });
await assert.rejects(belt.execute("act", { how: "hang" }, { timeout: 0.2 }), { code: "timeout" });
await assert.rejects(belt.execute("act", { how: "crash" }), { code: "failed", message: /not a function/ });
assert.deepEqual(await belt.execute("act", { how: "nothing" }), { ok: true });
assert.equal(await belt.execute("act", { how: "text" }), "7");

const { ticket } = await client.request("POST", "/api/v1/tools/authorize", { tool: "once" });
const other = new Client({ token: execFileSync("toolrail", ["token", "create", "other"], { encoding: "utf8" }) });
const complete = async (by) => (await by.request("POST", "/api/v1/tools/complete", { ticket })).success;
assert.deepEqual([await complete(other), await complete(client), await complete(client)], [false, true, false]);

const { wih_id } = await client.call("wih", { action: "open" });
await client.call("write", { path: "landed.txt", content: "" });
await client.call("wih", { action: "close" });
execFileSync("toolrail", ["approve", (await autoland.execute({ wih_id })).approval_id, "--yes"]);
assert.deepEqual((await autoland.execute({ wih_id })).impact.added, ["landed.txt"]);

await execute({ action: "open", url: process.env.SITE });
const { snapshot } = await execute({ action: "snapshot" });
assert.deepEqual([snapshot.elements[0].ref, snapshot.elements[0].text], ["@e1", "Shop"]);
assert.equal((await execute({ action: "get_text", selector: "@e1" })).data, "Shop");
assert.equal((await execute({ action: "click" })).success, false);

const registry = new ToolRegistry();
registry.registerTool({ name: agentBrowser.tool.id, description: agentBrowser.tool.description, input_schema: agentBrowser.inputs_schema, execute: agentBrowser.execute });
const result = await registry.getTool("agent-browser.automation").execute({ action: "snapshot" }, { callId: "snapshot-1" });
assert.deepEqual(result.snapshot, snapshot);
