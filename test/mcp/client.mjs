// Drives an MCP server with the TypeScript SDK's client, for the Go tests.
//
//   node client.mjs v1|v2 COMMAND ARG...
//
// Each line of input is the parameters of a tool call, or {} to list the tools.
// Each line of output is the result. The first one has the server's process id.
import { createInterface } from "node:readline";

const [generation, command, ...args] = process.argv.slice(2);
const modules = {
  v1: ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"],
  v2: ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
}[generation];
const [{ Client }, { StdioClientTransport }] = await Promise.all(modules.map((name) => import(name)));

const options = generation === "v2" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "test", version: "1" }, options);
// A line on stdout that is not MCP lands here.
client.onerror = (error) => console.log(JSON.stringify({ failure: String(error) }));
const transport = new StdioClientTransport({ command, args, env: process.env });
await client.connect(transport);
console.log(JSON.stringify({ pid: transport.pid }));

for await (const line of createInterface({ input: process.stdin })) {
  const params = JSON.parse(line);
  const answer = params.name ? client.callTool(params) : client.listTools();
  console.log(JSON.stringify(await answer.catch((error) => ({ failure: String(error) }))));
}
await client.close();
