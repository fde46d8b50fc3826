# shellcheck shell=bash
need_debian chromium chromium
node_project interop/browser
