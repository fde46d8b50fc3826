# shellcheck shell=bash
need litestream litestream
need sqlite3 sqlite
