import type { CodegenConfig } from "@graphql-codegen/cli";

const server = process.env.INSPECTOR_URL ?? "http://127.0.0.1:8000";

export default {
  // The running server is introspected, unless a schema file is named.
  schema: process.env.INSPECTOR_SCHEMA ?? `${server}/graphql`,
  documents: "src/*.ts",
  emitLegacyCommonJSImports: false,
  generates: {
    "src/generated/": {
      preset: "client",
      presetConfig: { fragmentMasking: false },
      config: {
        documentMode: "string",
        enumsAsTypes: true,
        useTypeImports: true,
        scalars: { DateTime: "string", SafeInt: "number" },
      },
    },
  },
} satisfies CodegenConfig;
