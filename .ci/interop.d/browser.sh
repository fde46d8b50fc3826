# shellcheck shell=bash
need_debian chromium chromium
need_debian openssl openssl
node_project interop/browser
