// Fails if a client that was written for the released schema could break on the current one.
import { readFileSync } from "node:fs";
import { buildSchema, DangerousChangeType, findBreakingChanges, findDangerousChanges, GraphQLSchema } from "graphql";

// graphql-js fills in its own version of each standard directive that a file lacks, which no release offered.
function read(path: string): GraphQLSchema {
  const schema = buildSchema(readFileSync(path, "utf8"));
  const directives = schema.getDirectives().filter((directive) => directive.astNode);
  return new GraphQLSchema({ ...schema.toConfig(), directives });
}

const [released, current] = process.argv.slice(2).map(read);
if (released === undefined || current === undefined) {
  throw new Error("usage: node dist/breaking-changes.js RELEASED.graphql CURRENT.graphql");
}

// graphql-js calls a changed default only dangerous, but it changes what an old request means.
const changedDefaults = findDangerousChanges(released, current).filter(
  (change) => change.type === DangerousChangeType.ARG_DEFAULT_VALUE_CHANGE,
);
for (const change of [...findBreakingChanges(released, current), ...changedDefaults]) {
  console.error(change.description);
  process.exitCode = 1;
}
