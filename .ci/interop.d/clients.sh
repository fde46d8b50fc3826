# shellcheck shell=bash
node_project interop/audit
node_project examples/typed-client
node_project interop/reference
