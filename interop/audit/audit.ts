// Prints the graphql-http audit of the endpoint in the first argument, one check a line.
import { auditServer } from "graphql-http";

const url = process.argv[2];
if (url === undefined) throw new Error("usage: node dist/audit.js URL");

for (const result of await auditServer({ url })) {
  console.log(result.status === "ok" ? `ok ${result.name}` : `failed ${result.name}: ${result.reason}`);
}
